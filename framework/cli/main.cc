#include <exception>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "CLI/CLI.hpp"
#include "framework/cli/command.h"
#include "framework/cli/console.h"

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
    // A named one takes one value each time, or it would swallow the positional arguments.
    added = app.add_option(option.names, *std::get<std::vector<std::string>*>(option.value),
                           option.help)
                ->allow_extra_args(!option.names.starts_with('-'));
  }
  added->type_name(option.value_name)->required(option.required);
}

ExitCode Run(Command& command, const Usage& usage) {
  const absl::StatusOr<ExitCode> code = command.Run();
  if (code.ok()) return *code;
  PrintError(usage.name, code.status(), usage.json != nullptr && *usage.json);
  return ExitCodeOf(code.status());
}

CLI::App& AddSubcommand(CLI::App& app, const Usage& usage) {
  const size_t space = usage.name.find(' ');
  if (space == std::string::npos) return *app.add_subcommand(usage.name, usage.summary);
  const std::string verb = usage.name.substr(space + 1);
  return *app.add_subcommand(usage.name.substr(0, space), verb + ": " + usage.summary)
              ->footer(usage.footer)
              ->require_subcommand(1)
              ->add_subcommand(verb, usage.summary);
}

std::vector<std::unique_ptr<Command>> MakeCommands() {
  std::vector<std::unique_ptr<Command>> commands;
#if TANDEM_CLI_CONNECTS
  for (const auto make : {MakeCall, MakeList, MakeBench, MakeTop}) commands.push_back(make());
  for (auto& change : MakeChanges()) commands.push_back(std::move(change));
#endif
  commands.push_back(MakeImportJava());
  return commands;
}

ExitCode Main(int argc, char** argv) {
  const std::vector<std::unique_ptr<Command>> commands = MakeCommands();

  CLI::App app("Tools for services built on Tandem.", "tandem");
  app.set_version_flag("--version", "tandem " TANDEM_VERSION, "Print the version and exit");
  app.footer("`tandem SUBCOMMAND --help` describes a subcommand.");
  app.require_subcommand(0, 1);
  ExitCode code = ExitCode::kUsage;
  for (const auto& command : commands) {
    const Usage usage = command->Describe();
    CLI::App& subcommand = *AddSubcommand(app, usage).footer(usage.footer);
    for (const Option& option : usage.options) AddOption(subcommand, option);
    if (usage.json != nullptr) subcommand.add_flag("--json", *usage.json, "Print JSON on one line");
    subcommand.callback([&code, &command, usage] { code = Run(*command, usage); });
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
