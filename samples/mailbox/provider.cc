// Serves demo.Counter until SIGINT or SIGTERM:  mailbox_provider [url]
// The URL must have dispatcher=mailbox.

#include <cstdint>
#include <iostream>
#include <memory>
#include <string>

#include "counter.tandem.h"
#include "tandem/tandem.h"

namespace {

// One write, so that lines from different threads stay whole.
void Say(const std::string& line) { std::cout << line + "\n" << std::flush; }

// Keeps a total with no lock: its inbox runs OnStart(), each call and OnStop() one at a time.
class Counter final : public demo::CounterProvider {
 public:
  void OnStart() override { Say("counter opened"); }

  absl::Status Add(tandem::ServerCall& /*call*/, const demo::Amount& request,
                   demo::Amount& reply) override {
    if (request.value() < 0 || request.value() > INT64_MAX - total_) {
      return absl::OutOfRangeError("cannot add " + std::to_string(request.value()));
    }
    total_ += request.value();
    reply.set_value(total_);
    return absl::OkStatus();
  }

  void OnStop() override { Say("counter closed at " + std::to_string(total_)); }

 private:
  int64_t total_ = 0;
};

absl::Status Serve(const char* url) {
  tandem::Application app("counter");
  const auto exported = app.Export(std::make_shared<Counter>(), url);
  if (!exported.ok()) return exported.status();
  Say(exported->url().ToString());
  return app.Run();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      Serve(argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880?dispatcher=mailbox");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
