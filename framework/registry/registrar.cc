#include "framework/registry/registrar.h"

#include <algorithm>
#include <utility>

#include "framework/cluster/rules/rule_watch.h"
#include "framework/registry/public_url.h"
#include "protocol/call/consumer_rules.h"
#include "protocol/service/method_names.h"
#include "spi/base/status_macros.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

void LogUnpublished(const Url& listing, Logger& log) {
  const Url published = PublicUrl(listing);
  for (const auto& [key, value] : listing.parameters()) {
    if (published.Get(key) || HasTrait(key, kKnown) || IsSecret(key, value)) continue;
    log.Log(LogLevel::kWarning, listing.path(), ": ", Quote(key),
            " is not published in the registry; if rules route by it, list it in extra-keys=");
  }
}

}  // namespace

// One export's entry, as the configurators for providers have changed it.
class Registrar::Listing : public std::enable_shared_from_this<Listing> {
 public:
  Listing(std::shared_ptr<RegistrySession> session,
          const google::protobuf::ServiceDescriptor& service, Url url, std::shared_ptr<Logger> log)
      : session_(std::move(session)),
        service_(service),
        log_(std::move(log)),
        own_(std::move(url)) {
    Renew();
  }

  void WatchRules(std::function<void()> on_rules) {
    watch_.emplace(session_, Url(own_), Side::kProvider, log_,
                   [weak = weak_from_this(), on_rules = std::move(on_rules)](const Rules& rules) {
                     const auto alive = weak.lock();
                     if (alive == nullptr) return;
                     const std::lock_guard lock(alive->mu_);
                     alive->rules_ = rules;
                     alive->Renew();
                     on_rules();
                   });
  }

  Url::Parameters FromRules() {
    const std::lock_guard lock(mu_);
    Url::Parameters ruled = rules_.ConfigureSelf(own_).parameters();
    std::erase_if(ruled, [&](const auto& each) { return own_.Get(each.first) == each.second; });
    return ruled;
  }

  void Rebase(const Url& from, const Url& to) {
    const std::lock_guard lock(mu_);
    for (const auto& [key, value] : from.parameters()) {
      if (!to.Get(key)) own_.Erase(key);
    }
    for (const auto& [key, value] : to.parameters()) {
      if (from.Get(key) != value) own_.Set(key, value);
    }
    if (!own_.Get("warmup")) own_.Set("warmup", "0");
    Renew();
  }

  void Show(bool shown) {
    const std::lock_guard lock(mu_);
    if (shown == (lease_ != nullptr)) return;
    lease_ = shown ? session_->Register(shown_) : nullptr;
    log_->Log(LogLevel::kInfo, shown ? "registering " : "unregistering ", own_.scheme(), "://",
              own_.Address(), "/", own_.path());
  }

 private:
  // The new lease comes before the old one goes, so that the export is never unlisted.
  void Renew() {
    const Url ruled = rules_.ConfigureSelf(own_);
    Url url = PublicUrl(ruled);
    // What a rule sets is in the registry already.
    const Url shareable = WithoutLocalKeys(ruled);
    for (const auto& [key, value] : shareable.parameters()) {
      if (own_.Get(key) != value) url.Set(key, value);
    }
    url = WithJavaKeys(url, service_);
    if (url == shown_) return;
    shown_ = std::move(url);
    if (lease_ != nullptr) lease_ = session_->Register(shown_);
  }

  const std::shared_ptr<RegistrySession> session_;
  const google::protobuf::ServiceDescriptor& service_;
  const std::shared_ptr<Logger> log_;
  std::optional<RuleWatch> watch_;

  std::mutex mu_;  // guards the rest
  Url own_;
  Rules rules_;
  Url shown_;
  RegistrySession::Lease lease_;
};

absl::StatusOr<std::shared_ptr<Registrar::Listing>> Registrar::Prepare(
    const Url& bound, const google::protobuf::ServiceDescriptor& service,
    std::function<void()> on_rules, ServeMetadata serve_metadata) {
  ParameterReader reader(bound);
  const bool wanted = reader.Bool("register") && bound.scheme() != "inproc";
  reader.Int("weight");
  reader.Millis("warmup");
  const bool local_metadata = reader.Choice("metadata-type") == "local";
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (!wanted) return nullptr;
  TANDEM_ASSIGN_OR_RETURN(const std::vector<Url> registries,
                          sessions_.own().For(bound, Side::kProvider));
  if (registries.empty()) return nullptr;

  absl::Duration lag;
  bool as_instance = false;
  for (const Url& registry : registries) {
    // Java applies a change of addresses up to ten seconds late: it pauses five before it reads the
    // next list, and five before it applies that.
    ParameterReader registry_reader(registry);
    lag = std::max(lag, registry_reader.Millis("shutdown.lag"));
    as_instance = as_instance || registry_reader.Choice("register-mode") != "interface";
    TANDEM_RETURN_IF_ERROR(registry_reader.status());
  }
  TANDEM_ASSIGN_OR_RETURN(Url url, ProviderListing(bound, service, registries.front()));
  TANDEM_ASSIGN_OR_RETURN(const auto session, sessions_.Open(registries));
  if (local_metadata && as_instance && serve_metadata(*url.Get("application"))) {
    url.Set("metadata-type", "local");
  } else if (local_metadata) {
    url.Erase("metadata-type");
  }
  LogUnpublished(url, *log_);
  auto listing = std::make_shared<Listing>(session, service, std::move(url), log_);
  listing->WatchRules(std::move(on_rules));
  const std::lock_guard lock(mu_);
  lag_ = std::max(lag_, lag);
  const size_t known = registries_.size();
  for (const Url& registry : registries) {
    if (std::ranges::count(registries_, registry) == 0) registries_.push_back(registry);
  }
  // All of them are open by now, so no extension's code runs under the lock.
  if (registries_.size() > known) {
    TANDEM_ASSIGN_OR_RETURN(session_, sessions_.Open(registries_));
  }
  return listing;
}

Url::Parameters Registrar::ParametersFromRules(Listing& listing) { return listing.FromRules(); }

void Registrar::Rebase(Listing& listing, const Url& from, const Url& to) {
  listing.Rebase(WithoutLocalKeys(from), WithoutLocalKeys(to));
}

void Registrar::Add(uint64_t id, std::shared_ptr<Listing> listing) {
  if (listing == nullptr) return;
  const std::lock_guard lock(mu_);
  listing->Show(online_);
  if (online_) unlisted_at_ = kNever;
  listings_.emplace(id, std::move(listing));
}

std::optional<Deadline> Registrar::Remove(uint64_t id) {
  const std::lock_guard lock(mu_);
  const auto removed = listings_.extract(id);
  if (!removed) return std::nullopt;
  removed.mapped()->Show(false);
  return PropagationDeadline();
}

std::optional<Deadline> Registrar::PropagationDeadline() const {
  if (!unlisted_at_) return std::nullopt;
  return After(lag_, std::min(*unlisted_at_, Clock::now()));
}

absl::Status Registrar::Online() { return Switch(true); }

absl::Status Registrar::Offline() { return Switch(false); }

absl::Status Registrar::Switch(bool online) {
  TANDEM_RETURN_IF_ERROR(CheckMayBlock(online ? "Online" : "Offline", "use another thread"));
  std::unique_lock lock(mu_);
  if (online && retired_) return absl::FailedPreconditionError("the application has shut down");
  wants_online_ = online;
  const std::shared_ptr<RegistrySession> session = session_;
  absl::Status synced;
  if (online && session != nullptr) {
    // The rules come first: one may keep this provider out of use.
    lock.unlock();
    synced = session->Sync();
    lock.lock();
    if (!wants_online_) return synced;
  }
  online_ = online;
  for (const auto& [id, listing] : listings_) listing->Show(online);
  if (online && !listings_.empty()) unlisted_at_ = kNever;
  ++switches_;
  unconfirmed_ = session != nullptr && unlisted_at_ == kNever;
  return session == nullptr || !synced.ok() ? synced : Sync(lock);
}

absl::Status Registrar::Sync(std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<RegistrySession> session = session_;
  const uint64_t switches = switches_;
  lock.unlock();
  TANDEM_RETURN_IF_ERROR(session->Sync());
  lock.lock();
  if (switches != switches_) return absl::OkStatus();
  unconfirmed_ = false;
  if (!online_ && unlisted_at_ == kNever) unlisted_at_ = Clock::now();
  return absl::OkStatus();
}

void Registrar::Confirm() {
  std::unique_lock lock(mu_);
  if (unconfirmed_) Sync(lock).IgnoreError();
}

std::optional<Deadline> Registrar::Retire() {
  std::unique_lock lock(mu_);
  retired_ = true;
  wants_online_ = false;
  online_ = false;
  const bool listed = unlisted_at_ == kNever;
  const std::shared_ptr<RegistrySession> session = session_;
  lock.unlock();
  const absl::Status gone = listed ? Offline() : absl::OkStatus();
  if (!gone.ok() && !session->connected()) {
    log_->Log(LogLevel::kWarning, "stopping while still registered: ", gone.message());
    return std::nullopt;
  }
  lock.lock();
  return PropagationDeadline();
}

}  // namespace tandem
