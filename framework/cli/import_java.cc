// `tandem import-java`. The work is done in Java, by importer/.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "framework/cli/command.h"
#include "framework/cli/files.h"
#include "framework/cli/importer_source.h"
#include "framework/cli/jdk.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

// Importer.java adds this to its exit codes, to set them apart from those of `java` itself.
constexpr int kImporterExitBase = 40;

constexpr const char* kFooter = R"(Example:
  tandem import-java --jar api.jar -o orders.proto com.shop.OrderService
  tandem import-java --jar api.jar -o shop.proto com.shop

It needs a JDK, version 11 or later, from JAVA_HOME or else PATH, and runs no
code from the jars. Keep and edit the result: importing into it again adds what
is new in Java, and keeps its numbers, names and edits.

Exit codes: 0 all mapped; 3 written, but without what is named on standard
error; 1 failed, and nothing written; 2 wrong usage.)";

bool IsProtoPackage(const std::string& name) {
  const std::vector<std::string> parts = absl::StrSplit(name, '.');
  return std::ranges::all_of(parts, [](const std::string& part) {
    return !part.empty() && !absl::ascii_isdigit(part[0]) &&
           std::ranges::all_of(part, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  });
}

class ImportJava final : public Command {
 public:
  Usage Describe() override {
    return {
        "import-java",
        "Write the .proto file for Java interfaces, from their compiled jars",
        kFooter,
        {{"interface", "Full names of interfaces, such as com.shop.OrderService, or of packages",
          &names_, "NAME", true},
         {"--jar", "A jar with interfaces or classes that they use; repeat for more", &jars_,
          "FILE", true},
         {"-o,--output", "The file to write or add to (default: standard output)", &output_,
          "FILE"},
         {"--package", "The proto package (default: the interfaces')", &package_, "NAME"},
         {"--keep-null-collections", "Wrap collections in messages, so that null is not empty",
          &keep_null_collections_, ""}}};
  }

  absl::StatusOr<ExitCode> Run() override {
    if (!package_.empty() && !IsProtoPackage(package_)) {
      return absl::InvalidArgumentError(
          Cat("--package ", Quote(package_), " is not a proto package such as shop.orders"));
    }
    std::string proto;
    TANDEM_ASSIGN_OR_RETURN(const ExitCode code, Import(proto));
    if (code == ExitCode::kFailed) return code;  // The importer has said why.
    TANDEM_RETURN_IF_ERROR(WritesFile() ? ReplaceFile(output_, proto) : WriteStandardOutput(proto));
    return code;
  }

 private:
  bool WritesFile() const { return !output_.empty() && output_ != "-"; }

  // The file that an earlier import may have written, or "". Reading a pipe would block.
  std::string ExistingFile() const {
    std::error_code ignored;
    return WritesFile() && std::filesystem::is_regular_file(output_, ignored) ? output_ : "";
  }

  absl::StatusOr<ExitCode> Import(std::string& proto) const {
    TANDEM_ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::Create());
    const std::filesystem::path source = scratch.path() / "Importer.java";
    const std::filesystem::path result = scratch.path() / "result.proto";
    TANDEM_RETURN_IF_ERROR(ReplaceFile(source, ImporterSource()));

    std::vector<std::string> arguments = {
        "-XX:+IgnoreUnrecognizedVMOptions", "-XX:TieredStopAtLevel=1",
        // Reflection would verify the bodies of methods, which never run here and which may use
        // classes that the jars lack.
        "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
        // The JVM would warn of each exception class that the jars lack.
        "-Xlog:disable",
        // Otherwise the compiler looks for classes in the current folder.
        "-cp", scratch.path(), source,
        // The rest is for Importer.main.
        result, ExistingFile(), package_, keep_null_collections_ ? "true" : "false",
        Cat(names_.size())};
    arguments.insert(arguments.end(), names_.begin(), names_.end());
    arguments.insert(arguments.end(), jars_.begin(), jars_.end());
    TANDEM_ASSIGN_OR_RETURN(const int status, RunJava(std::move(arguments)));

    for (const ExitCode code : {ExitCode::kDone, ExitCode::kIncomplete, ExitCode::kFailed}) {
      if (status != kImporterExitBase + static_cast<int>(code)) continue;
      if (code == ExitCode::kFailed) return code;
      TANDEM_ASSIGN_OR_RETURN(proto, ReadFile(result));
      return code;
    }
    return absl::FailedPreconditionError(
        Cat("java did not run the importer (exit code ", status,
            "); set JAVA_HOME to a whole JDK, not a JRE, of version 11 or later"));
  }

  std::vector<std::string> names_;
  std::vector<std::string> jars_;
  std::string output_;
  std::string package_;
  bool keep_null_collections_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeImportJava() { return std::make_unique<ImportJava>(); }

}  // namespace tandem::cli
