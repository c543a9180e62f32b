#pragma once

// What a subcommand of `tandem` tells main.cc, the only file that knows the slow-to-compile CLI11.

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::cli {

enum class ExitCode {
  kDone = 0,
  kFailed = 1,
  kUsage = 2,
  kIncomplete = 3,
  kUnreachable = 4,
  kPeerError = 5,
  kInterrupted = 130,
};

// `error`, marked with the code that the tool exits with if a command returns it.
absl::Status ExitWith(ExitCode code, absl::Status error);
// That mark. Without one, kUsage for InvalidArgument and kFailed for the rest.
ExitCode ExitCodeOf(const absl::Status& error);

struct Option {
  std::string names;  // such as "-o,--output"; without a dash it is positional
  std::string help;
  // A member of the command. A bool makes a flag, and a vector an option that can be repeated.
  std::variant<bool*, std::string*, std::vector<std::string>*> value;
  std::string value_name;
  bool required = false;
};

struct Usage {
  std::string name;  // a word, or two as in "pool set"
  std::string summary;
  std::string footer;
  std::vector<Option> options;
  bool* json = nullptr;  // set by --json, if the command has that
};

// One subcommand. Owner: main. Threads: the main one.
class Command {
 public:
  virtual ~Command() = default;

  virtual Usage Describe() = 0;

  // Called once the options have their values. main prints an error, and exits with its code.
  virtual absl::StatusOr<ExitCode> Run() = 0;
};

// Each is defined in a file of its own, and listed in main.cc.
std::unique_ptr<Command> MakeBench();
std::unique_ptr<Command> MakeCall();
std::unique_ptr<Command> MakeImportJava();
std::unique_ptr<Command> MakeList();
std::unique_ptr<Command> MakeTop();
// `pool set`, `online`, `offline` and `refresh`.
std::vector<std::unique_ptr<Command>> MakeChanges();

}  // namespace tandem::cli
