#include "spi/pool/pool_settings.h"

#include <algorithm>

#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {

absl::StatusOr<PoolSettings> PoolSettings::Read(const Url& url, const PoolSettings& defaults,
                                                std::string_view method) {
  ParameterReader reader(url, method);
  PoolSettings settings;
  settings.type = reader.Text("threadpool");
  if (settings.type.empty()) settings.type = defaults.type;
  settings.threads = reader.Int("threads", defaults.threads);
  settings.core_threads = reader.Int("corethreads", defaults.core_threads);
  if (settings.core_threads > settings.threads) {
    reader.Reject("corethreads", Cat("at most threads=", settings.threads));
  }
  settings.queues = std::max<int>(reader.Int("queues", defaults.queues), kUnboundedQueue);
  settings.alive = reader.Millis("alive", defaults.alive);
  settings.thread_name = reader.Text("threadname", defaults.thread_name);
  TANDEM_RETURN_IF_ERROR(reader.status());

  const std::string prefix = settings.type + ".";
  for (const auto& [key, value] : url.parameters()) {
    if (key.starts_with(prefix)) settings.own.emplace(key, value);
  }
  return settings;
}

Url PoolSettings::Apply(Url url) const {
  url.Set("threadpool", type)
      .Set("threads", Cat(threads))
      .Set("corethreads", Cat(core_threads))
      .Set("queues", Cat(queues))
      .Set("alive", Cat(absl::ToInt64Milliseconds(alive)))
      .Set("threadname", thread_name);
  for (const auto& [key, value] : own) url.Set(key, value);
  return url;
}

std::string PoolSettings::Fingerprint() const { return Apply(Url()).ToString(); }

}  // namespace tandem
