// Runs protoc with the plugin, as a user's build does.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "protocol/message/editions.h"
#include "test/support/catch.h"
#include "test/support/subprocess.h"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

// Runs protoc on a text in a temporary folder, which goes when this does.
class ProtocRun {
 public:
  explicit ProtocRun(const std::string& proto, const std::string& out = "--tandem_out=.",
                     const std::string& syntax = "syntax = 'proto3'") {
    REQUIRE(mkdtemp(folder_.data()) != nullptr);
    std::ofstream(folder_ + "/x.proto") << syntax << "; message M {}\n" << proto;
    const auto protoc = Must(Subprocess::Start({"sh", "-c", R"(cd "$0" && exec "$@" 2>&1)", folder_,
                                                PROTOC, "--plugin", PLUGIN, out, "x.proto"}));
    complaints_ = Must(protoc->ReadToEnd());
    succeeded_ = Must(protoc->Wait()) == 0;
  }
  ~ProtocRun() { fs::remove_all(folder_); }

  bool succeeded() const { return succeeded_; }
  const std::string& complaints() const { return complaints_; }
  std::string Read(const std::string& name) const {
    std::ifstream file(folder_ + "/" + name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

 private:
  std::string folder_ = fs::temp_directory_path() / "tandem-plugin-XXXXXX";
  std::string complaints_;
  bool succeeded_ = false;
};

TEST_CASE("comments reach the header, and none of their text leaves the comment") {
  const ProtocRun run(
      "// About S.\n"
      "service S {\n"
      "  // One\r#error two\n"
      "  // Three \\ \t\n"
      "  // Four $method$\n"
      "  rpc Unary(M) returns (M);  /* Five. */\n"
      "}\n");
  REQUIRE(run.complaints().empty());
  const std::string header = run.Read("x.tandem.h");
  CHECK_THAT(header, Has("\n// About S.\n"));
  CHECK_THAT(header,
             Has("  // One #error two\n  // Three \\ //\n  // Four $method$\n  // Five.\n"));
}

TEST_CASE("the lite runtime is refused only in a file that has services") {
  const std::string lite = "option optimize_for = LITE_RUNTIME;";
  const ProtocRun with_service(lite + "service S {}");
  CHECK_FALSE(with_service.succeeded());
  CHECK_THAT(with_service.complaints(), Has("x.proto") && Has("LITE_RUNTIME"));

  const ProtocRun without(lite);
  CHECK(without.succeeded());
  CHECK_THAT(without.Read("x.tandem.cc"), Has("#include \"x.tandem.h\""));
}

TEST_CASE("an edition is accepted where protobuf has them, and is protoc's error elsewhere") {
  const ProtocRun run("service S {}", "--tandem_out=.", "edition = '2023'");
  CHECK(run.succeeded() == TANDEM_HAS_EDITIONS);
  CHECK_THAT(run.succeeded() ? run.Read("x.tandem.h") : run.complaints(),
             Has(TANDEM_HAS_EDITIONS ? "SConsumer" : "x.proto"));
  // Or the build would leave out editions_test.cc and say nothing.
  CHECK(BUILDS_EDITIONS_TEST == TANDEM_HAS_EDITIONS);
}

TEST_CASE("an option for the plugin is refused by name") {
  const ProtocRun run("", "--tandem_out=turbo:.");
  CHECK_FALSE(run.succeeded());
  CHECK_THAT(run.complaints(), Has("takes no options") && Has("turbo"));
}

}  // namespace
}  // namespace tandem::test
