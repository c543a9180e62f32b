#include "framework/discovery/reconciler.h"

#include <algorithm>
#include <utility>

#include "spi/base/text.h"

namespace tandem::discovery {

Reconciler::Reconciler(DiscoveryContext context)
    : cache_(context.settings.cache_file, *context.log),
      context_(std::move(context)),
      publisher_(context_) {}

// The Sync() that follows a lease fails if its listener gets nothing.
Reconciler::Delivery Reconciler::NewDelivery() const {
  return {.overdue = After(context_.settings.timeout + absl::Seconds(1))};
}

void Reconciler::Register(uint64_t lease, Url provider) {
  publisher_.AddProvider(lease, std::move(provider));
}

void Reconciler::Subscribe(uint64_t lease, const Url& consumer, Migration migration,
                           RegistrySession::ProvidersListener listener) {
  auto subscription = std::make_unique<Subscription>(context_, consumer, std::move(migration));
  publisher_.AddConsumer(lease, consumer);
  cache_.UseProviders(subscription->cache_key());
  consumers_.emplace(
      lease, ProvidersDelivery{NewDelivery(), std::move(subscription), std::move(listener)});
}

void Reconciler::Watch(uint64_t lease, TextWatch watch, RegistrySession::TextListener listener) {
  cache_.UseRule(watch.cache_key());
  texts_.emplace(lease, TextDelivery{NewDelivery(), std::move(watch), std::move(listener)});
}

void Reconciler::Drop(uint64_t lease) {
  publisher_.Remove(lease);
  if (const auto text = texts_.extract(lease)) cache_.ReleaseRule(text.mapped().watch.cache_key());
  const auto consumer = consumers_.extract(lease);
  if (!consumer) return;
  const Subscription& dropped = *consumer.mapped().subscription;
  cache_.ReleaseProviders(dropped.cache_key());
  const auto same_service = [&](const auto& other) {
    return other.second.subscription->names() == dropped.names();
  };
  if (std::ranges::any_of(consumers_, same_service)) return;
  for (const auto& watcher : watchers_.LiveValues()) watcher->Forget(dropped.names());
}

Reconciler::Progress Reconciler::Pass(bool use_cache_now) {
  SyncStores();
  const PolledStore& registry = *context_.registry;
  Progress progress;
  progress.connected = registry.state.connected;
  progress.status = registry.state.status;
  progress.next = std::min(context_.due(), publisher_.due());
  if (progress.status.ok()) {
    for (const auto& watcher : watchers_.LiveValues()) {
      watcher->Follow();
      progress.next = std::min(progress.next, watcher->due());
    }
    NotifyListeners(progress);
  }

  const PolledStore& weakest = registry.state.status.ok() ? context_.report() : registry;
  if (weakest.state.status.ok()) {
    use_cache_.reset();
    return progress;
  }
  if (!use_cache_) use_cache_ = After(std::min(context_.settings.timeout / 2, absl::Seconds(1)));
  if (use_cache_now || Clock::now() >= *use_cache_) {
    NotifyFromCache(weakest);
  } else {
    progress.next = std::min(progress.next, *use_cache_);
  }
  return progress;
}

// Each step may leave watches to be read: of what is to be written, of what has been, and of the
// applications in a mapping.
void Reconciler::SyncStores() {
  publisher_.Plan();
  context_.Poll();
  publisher_.Apply();
  if (!context_.registry->state.status.ok()) return;
  context_.Poll();
  for (auto& [lease, consumer] : consumers_) consumer.subscription->FollowMapping(watchers_);
  context_.Poll();
}

void Reconciler::NotifyListeners(Progress& progress) {
  absl::Status awaited;
  const auto note = [&](const absl::Status& blocker) {
    (IsTransient(blocker) ? awaited : progress.status).Update(blocker);
  };
  // One listener that gets nothing must not hold up every later Sync().
  const auto note_unnotified = [&](const Delivery& delivery, const absl::Status& blocker) {
    if (delivery.notified || Clock::now() >= delivery.overdue) return;
    note(blocker);
    progress.next = std::min(progress.next, delivery.overdue);
  };
  note(publisher_.status());

  // Rules come first, so that no call goes by a list without them.
  for (auto& [lease, text] : texts_) {
    if (text.watch.Update()) {
      text.notified = true;
      text.listener(text.watch.text());
      cache_.KeepRule(text.watch.cache_key(), text.watch.text());
    }
    note_unnotified(text, text.watch.blocker());
  }
  for (auto& [lease, consumer] : consumers_) {
    const bool after_outage = consumer.epoch && *consumer.epoch != context_.epoch();
    if (auto providers = consumer.subscription->TakeUpdate(after_outage)) {
      consumer.notified = true;
      if (!consumer.epoch || !consumer.subscription->outdated()) consumer.epoch = context_.epoch();
      consumer.listener(*providers, after_outage);
      cache_.KeepProviders(consumer.subscription->cache_key(), *std::move(providers));
    }
    note_unnotified(consumer, consumer.subscription->blocker());
  }
  progress.settled = !progress.status.ok() || awaited.ok();
  progress.status.Update(awaited);
}

void Reconciler::NotifyFromCache(const PolledStore& unavailable) {
  for (auto& [lease, text] : texts_) {
    if (text.notified || std::exchange(text.cached, true)) continue;
    if (const auto kept = cache_.FindRule(text.watch.cache_key())) text.listener(*kept);
  }
  for (auto& [lease, consumer] : consumers_) {
    if (consumer.notified || std::exchange(consumer.cached, true)) continue;
    const std::string& key = consumer.subscription->cache_key();
    if (const auto providers = cache_.FindProviders(key)) {
      context_.log->Log(LogLevel::kWarning, unavailable.name, " is unavailable; starting with ",
                        providers->size(), " providers of ", Quote(key), " from the cache");
      consumer.epoch = 0;
      consumer.listener(*providers, /*after_outage=*/false);
    }
  }
}

}  // namespace tandem::discovery
