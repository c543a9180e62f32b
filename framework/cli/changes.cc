// `tandem pool set`, `online`, `offline` and `refresh`: the changes that an admin port takes.

#include <algorithm>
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

constexpr const char* kRefreshFooter = R"(Example:
  tandem refresh 127.0.0.1:22222

It applies the difference, and names each value that needs a restart or that a
live change outranks. After an error nothing has changed.)";

constexpr size_t kMaxLineBytes = 1000;

using Notes = std::vector<std::string>;

std::string ToText(std::string_view result, const Notes& notes) {
  std::string text = Cat(OneLine(result, kMaxLineBytes), "\n");
  for (const std::string& note : notes) text += Cat("  ", OneLine(note, kMaxLineBytes), "\n");
  return text;
}

std::string ToJson(Notes notes) {
  JsonMembers members = {{"ok", "true"}};
  for (std::string& note : notes) note = JsonString(note);
  if (!notes.empty()) members.emplace_back("notes", JsonArray(notes));
  return Cat(JsonObject(members), "\n");
}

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
    if (const absl::Status made = admin_.Post(path, body); !made.ok()) return Explain(made);
    const absl::StatusOr<AdminStatus> after = admin_.GetStatus();
    const Notes notes =
        after.ok() ? NotesOn(*after)
                   : Notes{Cat("the status after it is unknown: ", after.status().message())};
    TANDEM_RETURN_IF_ERROR(WriteStandardOutput(json_ ? ToJson(notes) : ToText(result, notes)));
    return ExitCode::kDone;
  }

  const AdminClient& admin() const { return admin_; }

 private:
  // What else the user should know, once the change is made.
  virtual Notes NotesOn(const AdminStatus& /*after*/) const { return {}; }
  virtual absl::Status Explain(const absl::Status& failure) const { return failure; }

  AdminClient admin_;
  std::string address_;
  bool json_ = false;
};

// `online` or `offline`.
class Switch final : public Change {
 public:
  Switch(bool online, const char* summary, const char* details)
      : online_(online), summary_(summary), details_(details) {}

  Usage Describe() override {
    return Complete({name(),
                     summary_,
                     Cat("Example:\n  tandem ", name(), " 127.0.0.1:22222\n\n", details_),
                     {}});
  }

  absl::StatusOr<ExitCode> Run() override {
    return Post(Cat("/api/", name()), "{}", online_ ? "Online" : "Offline");
  }

 private:
  const char* name() const { return online_ ? "online" : "offline"; }

  // Without its registry the application changes all the same, and tells the registry later.
  absl::Status Explain(const absl::Status& failure) const override {
    if (ExitCodeOf(failure) != ExitCode::kPeerError || !absl::IsUnavailable(failure))
      return failure;
    const absl::StatusOr<AdminStatus> after = admin().GetStatus();
    if (!after.ok() || after->online != online_) return failure;
    return ExitWith(ExitCode::kPeerError,
                    absl::UnavailableError(Cat(after->State(), ": ", failure.message())));
  }

  bool online_;
  const char* summary_;
  const char* details_;
};

class Refresh final : public Change {
 public:
  Usage Describe() override {
    return Complete(
        {"refresh", "Have an application read its configuration again", kRefreshFooter, {}});
  }

  absl::StatusOr<ExitCode> Run() override { return Post("/api/refresh", "{}", "Refreshed"); }

 private:
  Notes NotesOn(const AdminStatus& after) const override {
    Notes notes = after.notes;
    for (const AdminStatus::Pool& pool : after.pools) {
      for (const AdminStatus::LiveChange& change : pool.live) {
        if (change.value == change.configured) continue;
        notes.push_back(Cat("the live change of ", pool.name, " stays: ", change.ToString()));
      }
    }
    return notes;
  }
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
  Notes NotesOn(const AdminStatus& after) const override {
    const auto pool = std::ranges::find(after.pools, pool_, &AdminStatus::Pool::name);
    if (pool == after.pools.end()) return {"the pool has closed since"};
    if (pool->live.empty()) return {"it is as configured"};
    Notes notes;
    for (const AdminStatus::LiveChange& change : pool->live) {
      notes.push_back(Cat(change.ToString(), "; a restart loses it"));
    }
    if (!pool->limits_known) notes.emplace_back("it reports no limits, and may ignore them");
    return notes;
  }

  std::string pool_;
  std::vector<std::string> settings_;
};

}  // namespace

std::vector<std::unique_ptr<Command>> MakeChanges() {
  std::vector<std::unique_ptr<Command>> commands;
  commands.push_back(std::make_unique<PoolSet>());
  commands.push_back(std::make_unique<Switch>(
      /*online=*/true, "List an application's services in its registry",
      "If the registry is down this fails, and the change is made when it returns."));
  commands.push_back(std::make_unique<Switch>(
      /*online=*/false, "Withdraw an application's services from its registry",
      "They go on serving the calls that still come. If the registry is down this\nfails, and the "
      "change is made when it returns."));
  commands.push_back(std::make_unique<Refresh>());
  return commands;
}

}  // namespace tandem::cli
