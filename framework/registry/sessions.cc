#include "framework/registry/sessions.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "spi/base/fork.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/task.h"
#include "tandem/discovery.h"

namespace tandem {

struct Sessions::Table : std::enable_shared_from_this<Table> {
  // A program may register or wrap a Registry after the application has read its settings there.
  using Key = std::pair<std::shared_ptr<Registry>, std::string>;
  struct Entry {
    std::shared_ptr<RegistrySession> session;
    bool stays = false;
    int users = 0;
  };

  explicit Table(std::shared_ptr<Executor> executor) : closer(std::move(executor)) {}

  // Under the lock.
  std::shared_ptr<RegistrySession> Lend(const Key& key, Entry& entry) {
    if (entry.stays) return entry.session;
    ++entry.users;
    return {entry.session.get(),
            [self = shared_from_this(), key, kept = entry.session](auto*) { self->Release(key); }};
  }

  // The last user may go on an I/O thread, or inside one of the session's listeners.
  void Release(const Key& key) {
    if (process.inherited()) return;
    std::unique_lock lock(mu);
    if (closed || --open.at(key).users > 0) return;
    std::shared_ptr<RegistrySession> unused = std::move(open.extract(key).mapped().session);
    lock.unlock();
    SubmitOne(*closer, MakeTask([unused = std::move(unused)] { unused->Close(); }));
  }

  const std::shared_ptr<Executor> closer;
  const ProcessMark process;

  std::mutex mu;  // guards the rest
  std::map<Key, Entry> open;
  bool closed = false;
};

Sessions::Sessions(const ExtensionRegistry& extensions, std::shared_ptr<Registry> stores,
                   std::shared_ptr<Executor> closer)
    : extensions_(extensions),
      stores_(std::move(stores)),
      table_(std::make_shared<Table>(std::move(closer))) {}

absl::StatusOr<std::shared_ptr<Registry>> Sessions::Find(std::string_view scheme) const {
  std::set<std::string, std::less<>> known;
  for (std::string& name : extensions_.Names<Registry>()) known.insert(std::move(name));
  if (known.contains(scheme)) return extensions_.Get<Registry>(scheme);
  for (std::string& name : extensions_.Names<StoreFactory>()) known.insert(std::move(name));
  if (known.contains(scheme)) return stores_;
  return absl::InvalidArgumentError(
      Cat("registry=", QuoteIfNeeded(scheme),
          " is not a known extension; choose one of: ", absl::StrJoin(known, ", ")));
}

bool Sessions::IsRegistry(const Url& url) const {
  return url.scheme() == "registry" || Find(url.scheme()).ok();
}

absl::StatusOr<std::shared_ptr<RegistrySession>> Sessions::Open(
    const std::vector<Url>& registries) {
  TANDEM_ASSIGN_OR_RETURN(SessionList sessions, OpenEach(registries));
  TANDEM_ASSIGN_OR_RETURN(SessionList centers, OpenEach(own_.ConfigCentersOf(registries)));
  return Compose(std::move(sessions), std::move(centers));
}

absl::StatusOr<SessionList> Sessions::OpenEach(const std::vector<Url>& urls) {
  SessionList sessions;
  for (const Url& url : urls) {
    TANDEM_ASSIGN_OR_RETURN(sessions.emplace_back(), OpenOne(url));
  }
  return sessions;
}

absl::StatusOr<std::shared_ptr<RegistrySession>> Sessions::OpenOne(const Url& registry) {
  if (registry.Get("application").value_or("").empty()) {
    return absl::InvalidArgumentError("an application that uses a registry needs a name");
  }
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<Registry> kind, Find(registry.scheme()));
  const Table::Key key(kind, registry.ToString());
  Table& table = *table_;
  std::unique_lock lock(table.mu);
  if (const auto found = table.open.find(key); found != table.open.end()) {
    return table.Lend(key, found->second);
  }
  lock.unlock();
  TANDEM_ASSIGN_OR_RETURN(const std::shared_ptr<RegistrySession> made, kind->Connect(registry));
  const bool stays =
      std::ranges::count(own_.all(), registry) > 0 || own_.config_center() == registry;
  std::shared_ptr<RegistrySession> kept;
  lock.lock();
  if (!table.closed) {
    kept = table.Lend(key, table.open.try_emplace(key, Table::Entry{made, stays}).first->second);
  }
  lock.unlock();
  if (kept != made) made->Close();
  if (kept == nullptr) return absl::FailedPreconditionError("the application has shut down");
  return kept;
}

std::map<std::string, bool> Sessions::States() {
  std::unique_lock lock(table_->mu);
  const auto open = table_->open;
  lock.unlock();
  std::map<std::string, bool> states;
  for (const auto& [key, entry] : open) {
    const absl::StatusOr<Url> url = Url::Parse(key.second);
    if (!url.ok()) continue;
    states.try_emplace(Cat(url->scheme(), "://", url->Address()), true).first->second &=
        entry.session->connected();
  }
  return states;
}

void Sessions::Close() {
  std::unique_lock lock(table_->mu);
  table_->closed = true;
  const auto open = std::exchange(table_->open, {});
  lock.unlock();
  for (const auto& [key, entry] : open) entry.session->Close();
}

}  // namespace tandem
