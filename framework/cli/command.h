#pragma once

// What a subcommand of `tandem` tells main.cc, the only file that knows the slow-to-compile CLI11.

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem::cli {

enum class ExitCode { kDone = 0, kFailed = 1, kUsage = 2, kIncomplete = 3 };

struct Option {
  std::string names;  // such as "-o,--output"; without a dash it is positional
  std::string help;
  // A member of the command. A bool makes a flag, and a vector an option that can be repeated.
  std::variant<bool*, std::string*, std::vector<std::string>*> value;
  std::string value_name;
  bool required = false;
};

struct Usage {
  std::string name;
  std::string summary;
  std::string footer;
  std::vector<Option> options;
};

// One subcommand. Owner: main. Threads: the main one.
class Command {
 public:
  virtual ~Command() = default;

  virtual Usage Describe() = 0;

  // Called once the options have their values. main prints an error, and exits with kUsage if it is
  // InvalidArgument or else with kFailed.
  virtual absl::StatusOr<ExitCode> Run() = 0;
};

// Each is defined in a file of its own, and listed in main.cc.
std::unique_ptr<Command> MakeImportJava();

}  // namespace tandem::cli
