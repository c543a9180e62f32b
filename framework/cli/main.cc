#include <array>
#include <exception>
#include <iostream>
#include <string>
#include <variant>
#include <vector>

#include "CLI/CLI.hpp"
#include "framework/cli/command.h"

namespace tandem::cli {
namespace {

void AddOption(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.value)) {
    app.add_flag(option.names, **flag, option.help);
    return;
  }
  CLI::Option* added = nullptr;
  if (std::string* const* text = std::get_if<std::string*>(&option.value)) {
    added = app.add_option(option.names, **text, option.help);
  } else {
    // One value each time, or it would swallow the positional arguments after it.
    added = app.add_option(option.names, *std::get<std::vector<std::string>*>(option.value),
                           option.help)
                ->allow_extra_args(false);
  }
  added->type_name(option.value_name)->required(option.required);
}

ExitCode Run(Command& command, const std::string& name) {
  const absl::StatusOr<ExitCode> code = command.Run();
  if (code.ok()) return *code;
  std::cerr << "tandem " << name << ": " << code.status().message() << '\n';
  return absl::IsInvalidArgument(code.status()) ? ExitCode::kUsage : ExitCode::kFailed;
}

ExitCode Main(int argc, char** argv) {
  const std::array commands = {MakeImportJava()};

  CLI::App app("Tools for services built on Tandem.", "tandem");
  app.set_version_flag("--version", "tandem " TANDEM_VERSION, "Print the version and exit");
  app.footer("`tandem SUBCOMMAND --help` describes a subcommand.");
  app.require_subcommand(0, 1);
  ExitCode code = ExitCode::kUsage;
  for (const auto& command : commands) {
    const Usage usage = command->Describe();
    CLI::App* subcommand = app.add_subcommand(usage.name, usage.summary)->footer(usage.footer);
    for (const Option& option : usage.options) AddOption(*subcommand, option);
    subcommand->callback([&code, &command, name = usage.name] { code = Run(*command, name); });
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kDone : ExitCode::kUsage;
  }
  if (app.get_subcommands().empty()) std::cerr << app.help();
  return code;
}

}  // namespace
}  // namespace tandem::cli

int main(int argc, char** argv) {
  try {
    return static_cast<int>(tandem::cli::Main(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "tandem: " << error.what() << '\n';
    return static_cast<int>(tandem::cli::ExitCode::kFailed);
  }
}
