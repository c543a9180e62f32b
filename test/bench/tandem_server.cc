// The server on Tandem: blocking handlers, with the defaults unless --parameters says otherwise.

#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "echo.tandem.h"
#include "ranking.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/program.h"
#include "test/bench/ranking.h"
#include "test/bench/tandem_flags.h"

namespace {

class Echo final : public bench::EchoProvider {
 public:
  absl::Status Call(tandem::ServerCall& /*call*/, const bench::Payload& request,
                    bench::Payload& reply) override {
    std::this_thread::sleep_for(std::chrono::milliseconds(request.sleep_ms()));
    reply.set_data(request.data());
    return absl::OkStatus();
  }
};

class Ranker final : public bench::RankerProvider {
 public:
  absl::Status Rank(tandem::ServerCall& /*call*/, const bench::RankRequest& request,
                    bench::RankReply& reply) override {
    tandem::bench::Rank(request, reply);
    return absl::OkStatus();
  }
};

std::shared_ptr<tandem::Provider> MakeProvider() {
  if (tandem::bench::IsRanking()) return std::make_shared<Ranker>();
  return std::make_shared<Echo>();
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  tandem::Application app({.name = "bench-server", .log_level = tandem::LogLevel::kError});
  int port = 0;
  for (int i = 0; i < absl::GetFlag(FLAGS_services); ++i) {
    const auto exported = app.Export(MakeProvider(), tandem::bench::UrlOfService(i, port));
    if (!exported.ok()) tandem::bench::Quit(exported.status().ToString());
    port = exported->url().port();
  }
  tandem::bench::AnswerAndLinger(std::to_string(port));
}
