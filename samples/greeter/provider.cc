// Serves demo.Greeter until SIGINT or SIGTERM:  greeter_provider [url]

#include <iostream>

#include "greeter.tandem.h"
#include "tandem/tandem.h"

class Greeter final : public demo::GreeterProvider {
 public:
  absl::Status SayHello(tandem::ServerCall& /*call*/, const demo::HelloRequest& request,
                        demo::HelloReply& reply) override {
    reply.set_message("Hello, " + request.name());
    return absl::OkStatus();
  }
};

int main(int argc, char** argv) {
  tandem::Application app("greeter");
  const char* url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880?threadpool=fixed&threads=200";
  const auto exported = app.Export(std::make_shared<Greeter>(), url);
  if (!exported.ok()) std::cerr << exported.status() << '\n';
  if (exported.ok()) std::cout << exported->url().ToString() << '\n' << std::flush;
  return exported.ok() && app.Run().ok() ? 0 : 1;
}
