// `tandem pool set`, `online`, `offline` and `refresh`: the changes that an admin port takes.

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "framework/cli/admin_client.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

constexpr const char* kExitCodes = R"(

Exit codes: 0 done; 1 the token's file cannot be read; 2 wrong usage; 4 the admin
port cannot be reached; 5 it answered with an error.)";

constexpr const char* kPoolFooter = R"(Example:
  tandem pool set 127.0.0.1:22222 provider:20880 threads=400 queues=10

`tandem top` shows the names of the pools. A change outranks the configuration
until the program restarts, or the key is given without a value, as `threads=`.)";

// What the changes have in common.
class Change : public Command {
 protected:
  Usage Complete(Usage usage) {
    usage.footer += kExitCodes;
    usage.options.insert(usage.options.begin(),
                         Option{"admin", "The admin port", &address_, "HOST:PORT", true});
    for (Option& option : admin_.Options()) usage.options.push_back(std::move(option));
    usage.json = &json_;
    return usage;
  }

  absl::StatusOr<ExitCode> Post(std::string_view path, const std::string& body,
                                std::string_view result) {
    TANDEM_RETURN_IF_ERROR(admin_.Prepare(address_));
    TANDEM_RETURN_IF_ERROR(admin_.Post(path, body));
    TANDEM_RETURN_IF_ERROR(
        WriteStandardOutput(Cat(json_ ? R"({"ok":true})" : OneLine(result, 1000), "\n")));
    return ExitCode::kDone;
  }

 private:
  AdminClient admin_;
  std::string address_;
  bool json_ = false;
};

// A change that takes no arguments.
class Switch final : public Change {
 public:
  Switch(const char* name, const char* summary, const char* details, const char* result)
      : name_(name), summary_(summary), details_(details), result_(result) {}

  Usage Describe() override {
    return Complete(
        {name_, summary_, Cat("Example:\n  tandem ", name_, " 127.0.0.1:22222\n\n", details_), {}});
  }

  absl::StatusOr<ExitCode> Run() override { return Post(Cat("/api/", name_), "{}", result_); }

 private:
  const char* name_;
  const char* summary_;
  const char* details_;
  const char* result_;
};

class PoolSet final : public Change {
 public:
  Usage Describe() override {
    return Complete({"pool set",
                     "Change a running pool's size, queue or type",
                     kPoolFooter,
                     {{"pool", "Its name, such as provider:20880", &pool_, "NAME", true},
                      {"settings", "Such as threads, queues, threadpool and batch.size", &settings_,
                       "KEY=VALUE", true}}});
  }

  absl::StatusOr<ExitCode> Run() override {
    std::vector<std::string> encoded;
    for (const std::string& setting : settings_) {
      // Sent as it is, `threads 400` would undo the last change of threads.
      if (setting.starts_with('=') || setting.find('=') == std::string::npos) {
        return absl::InvalidArgumentError(
            Cat(Quote(setting), " is not KEY=VALUE, such as threads=400"));
      }
      encoded.push_back(absl::StrReplaceAll(setting, {{"%", "%25"}, {"&", "%26"}}));
    }
    return Post("/api/pool",
                JsonObject({{"name", JsonString(pool_)},
                            {"settings", JsonString(absl::StrJoin(encoded, "&"))}}),
                Cat("Changed ", pool_, ": ", absl::StrJoin(settings_, " ")));
  }

 private:
  std::string pool_;
  std::vector<std::string> settings_;
};

}  // namespace

std::vector<std::unique_ptr<Command>> MakeChanges() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(std::make_unique<PoolSet>());
  commands.push_back(std::make_unique<Switch>(
      "online", "List an application's services in its registry",
      "If the registry is down this fails, and the change is made when it returns.", "Online"));
  commands.push_back(std::make_unique<Switch>(
      "offline", "Withdraw an application's services from its registry",
      "They go on serving the calls that still come. If the registry is down this\nfails, and the "
      "change is made when it returns.",
      "Offline"));
  commands.push_back(std::make_unique<Switch>(
      "refresh", "Have an application read its configuration again",
      "It applies the difference. After an error nothing has changed.", "Refreshed"));
  return commands;
}

}  // namespace tandem::cli
