// Tandem and dubbo-go find each other, with no setting but addresses.

#include <cstdlib>
#include <memory>
#include <string>

#include "test/interop/discovery/cluster.h"
#include "test/support/catch.h"
#include "test/support/subprocess.h"

namespace tandem::test::census {
namespace {

// Go knows a service only by its proto name, which is also the Java name if the packages are alike.
const std::string kProtoName = "interop.discovery.Census";
const std::string kJavaName = kPackage + "Census";

// test/go/peer.go. It leaves files in its working folder, so it is given a temporary one.
std::unique_ptr<Subprocess> StartGo(const std::string& role, const std::string& service) {
  const char* const program = std::getenv("INTEROP_GO");
  REQUIRE(program != nullptr);
  // Without an outward address, it has to be told its own.
  return Must(Subprocess::Start({"env", "--chdir", std::getenv("XDG_CACHE_HOME"), program, role,
                                 TheRegistry().url(), service},
                                {"DUBBO_IP_TO_REGISTRY=127.0.0.1"}));
}

TEST_CASE("dubbo-go finds us", "[go]") {
  Application app({.name = "cpp-provider",
                   .log_level = LogLevel::kWarning,
                   .registry = RegistryUrl("shutdown.lag=0")});
  REQUIRE_OK(app.Export(std::make_shared<Census>("cpp", "tri"), "tri://127.0.0.1:0"));
  REQUIRE_OK(app.Online());

  for (const std::string& service : {kProtoName, kJavaName}) {
    CAPTURE(service);
    std::string answer;
    Eventually([&] {
      const auto go = StartGo("consumer", service);
      REQUIRE_OK(go->WriteLine(""));
      answer = Must(go->ReadLine());
      return answer == "cpp" || !TheRegistry().reads_late();
    });
    CHECK(answer == "cpp");
  }
}

TEST_CASE("we find dubbo-go", "[go]") {
  const auto go = StartGo("provider", kProtoName);
  REQUIRE(Eventually([] { return TheRegistry().Instances("go-provider").size() == 1; }));

  OurConsumer ours;
  CHECK(Must(ours.Refer("tri", "Census").Visit(Question())).label() == "go");
}

}  // namespace
}  // namespace tandem::test::census
