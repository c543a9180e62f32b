// Serves demo.Greeter on a pool of its own making, until SIGINT or SIGTERM:
//
//   thread_pool_provider [url [shared object]]
//
// It loads the pool from the shared object if given one. Call it with greeter_consumer.

#include <pthread.h>

#include <array>
#include <iostream>
#include <memory>

#include "greeter.tandem.h"
#include "serial_pool.h"
#include "tandem/tandem.h"

namespace {

// Says which thread it runs on.
class Greeter final : public demo::GreeterProvider {
 public:
  absl::Status SayHello(tandem::ServerCall& /*call*/, const demo::HelloRequest& request,
                        demo::HelloReply& reply) override {
    std::array<char, 16> thread = {};
    pthread_getname_np(pthread_self(), thread.data(), thread.size());
    reply.set_message("Hello, " + request.name() + ", from the thread " + thread.data());
    return absl::OkStatus();
  }
};

absl::Status AddPool(tandem::ExtensionRegistry& extensions, const char* shared_object) {
  if (shared_object != nullptr) return extensions.Load(shared_object);
  return extensions.Register<tandem::ThreadPool>("serial", std::make_shared<SerialPool>());
}

absl::Status Serve(const char* url, const char* shared_object) {
  tandem::Application app("thread-pool");
  if (absl::Status added = AddPool(app.extensions(), shared_object); !added.ok()) return added;

  const auto exported = app.Export(std::make_shared<Greeter>(), url);
  if (!exported.ok()) return exported.status();
  std::cout << exported->url().ToString() << '\n' << std::flush;
  return app.Run();
}

}  // namespace

int main(int argc, char** argv) {
  const char* url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880?threadpool=serial";
  const absl::Status status = Serve(url, argc > 2 ? argv[2] : nullptr);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
