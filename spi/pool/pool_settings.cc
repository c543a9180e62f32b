#include "spi/pool/pool_settings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// For `adaptive`, `threads` is only a ceiling.
constexpr int kMostAdaptiveThreads = 2000;

}  // namespace

absl::StatusOr<PoolSettings> PoolSettings::Read(const Url& url, const PoolSettings& defaults,
                                                std::string_view method) {
  ParameterReader reader(url, method);
  PoolSettings settings;
  settings.type = reader.Text("threadpool");
  if (settings.type.empty()) settings.type = defaults.type;
  settings.threads =
      reader.Int("threads", settings.adaptive() ? kMostAdaptiveThreads : defaults.threads);
  settings.core_threads = reader.Int("corethreads", defaults.core_threads);
  if (settings.core_threads > settings.threads) {
    reader.Reject("corethreads", Cat("at most threads=", settings.threads));
  }
  const int queues = std::max<int>(reader.Int("queues", 0), kUnboundedQueue);
  const bool has_queues = queues != 0 || (url.Get("queues", method) && !url.Get(kQueuesUnsetKey));
  settings.queues = has_queues ? queues : defaults.queues;
  settings.limiter = reader.Text("limiter");
  settings.alive = reader.Millis("alive", defaults.alive);
  settings.thread_name = reader.Text("threadname", defaults.thread_name);
  TANDEM_RETURN_IF_ERROR(reader.status());

  for (const auto& [key, value] : url.parameters()) {
    if (key.starts_with(settings.type + ".") || key.starts_with(settings.limiter + ".")) {
      settings.own.emplace(key, value);
    }
  }
  return settings;
}

absl::Status PoolSettings::CheckKey(std::string_view key, std::string_view more) {
  if ((UrlKeyOf(key).traits & kOfPool) != 0) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Cat(Quote(key), " is no setting of a pool; those are: ",
          absl::StrJoin(KeysWith(kOfPool), ", ", absl::StreamFormatter()), more));
}

Url PoolSettings::Apply(Url url) const {
  url.Set("threadpool", type)
      .Set("threads", Cat(threads))
      .Set("corethreads", Cat(core_threads))
      .Set("queues", Cat(queues.value_or(0)))
      .Set("alive", Cat(absl::ToInt64Milliseconds(alive)))
      .Set("threadname", thread_name);
  queues ? url.Erase(kQueuesUnsetKey) : url.Set(kQueuesUnsetKey, "true");
  limiter.empty() ? url.Erase("limiter") : url.Set("limiter", limiter);
  for (const auto& [key, value] : own) url.Set(key, value);
  return url;
}

std::string PoolSettings::Fingerprint() const { return Apply(Url()).ToString(); }

std::string_view PoolSettings::LimiterName() const {
  if (limiter.empty()) return adaptive() ? kAdaptive : "";
  return limiter == "none" ? std::string_view() : limiter;
}

}  // namespace tandem
