#include "remoting/transport/settings.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "remoting/tls/tls.h"
#include "spi/base/cpu.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

constexpr int64_t kMaxInt = std::numeric_limits<int32_t>::max();
constexpr int64_t kMiB = 1 << 20;
constexpr absl::Duration kSilenceTimeout = absl::Seconds(15);
// A port lends an eighth of its `memory`, which must be enough to finish the largest request.
constexpr int64_t kPayloadsInMemory = 8;

}  // namespace

absl::StatusOr<ChannelSettings> ChannelSettings::Read(const Url& url, Side side,
                                                      const ExtensionRegistry& extensions) {
  ChannelSettings settings;
  settings.side = side;
  ParameterReader reader(url);
  const auto integer = [&](const char* key, std::optional<int64_t> fallback = {}) {
    const int64_t value = reader.Int(key, fallback);
    settings.effective[key] = Cat(value);
    return value;
  };
  const auto millis = [&](const char* key, std::optional<absl::Duration> fallback = {}) {
    const absl::Duration value = reader.Millis(key, fallback);
    settings.effective[key] = Cat(absl::ToInt64Milliseconds(value));
    return value;
  };

  TANDEM_ASSIGN_OR_RETURN(const auto dispatcher, extensions.Adaptive<Dispatcher>(url));
  settings.plan = dispatcher->Plan(url);
  settings.effective["dispatcher"] =
      reader.Text("dispatcher", extensions.DefaultName<Dispatcher>());

  settings.io_threads = integer("iothreads", DefaultIoThreads());
  const int64_t payload = integer("payload");
  settings.payload = payload > 0 ? payload : kMaxInt;
  settings.outbox = integer("outbox");
  settings.heartbeat = millis("heartbeat");
  settings.heartbeat_timeout = millis("heartbeat.timeout", 3 * settings.heartbeat);
  if (settings.heartbeat_timeout < 2 * settings.heartbeat) {
    reader.Reject("heartbeat.timeout",
                  Cat("at least twice heartbeat=", settings.effective["heartbeat"]));
  }
  const auto least = static_cast<int64_t>(kPayloadsInMemory * settings.payload);
  settings.memory =
      integer("memory", std::max((side == Side::kProvider ? 1024 : 256) * kMiB, least));
  if (std::cmp_less(settings.memory, least)) {
    reader.Reject("memory", Cat("at least ", kPayloadsInMemory, " times payload=", payload));
  }
  if (side == Side::kProvider) {
    settings.accepts = integer("accepts");
  } else {
    settings.connect_timeout = millis("connect.timeout");
    settings.silence_timeout =
        millis("silence.timeout",
               settings.heartbeat > absl::ZeroDuration() ? kSilenceTimeout : absl::ZeroDuration());
    // Dubbo 2.6 took a period here.
    int period = 0;
    settings.reconnect = (absl::SimpleAtoi(reader.Text("reconnect"), &period) && period > 0) ||
                         reader.Bool("reconnect");
    settings.effective["reconnect"] = settings.reconnect ? "true" : "false";
  }
  TANDEM_RETURN_IF_ERROR(reader.status());
  TANDEM_ASSIGN_OR_RETURN(
      std::optional<TlsOptions> tls,
      TlsOptions::Read(url, side, settings.connect_timeout, settings.effective));
  if (tls) {
    TANDEM_ASSIGN_OR_RETURN(settings.tls, TlsContext::Load(*std::move(tls)));
  }
  return settings;
}

}  // namespace tandem
