#include "framework/cluster/load_report.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <string_view>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr std::string_view kKey = "lb_adaptive";
constexpr double kHighestLoad = 1e6;

uint64_t LoadPercent() {
  static const unsigned kCores = std::max(std::thread::hardware_concurrency(), 1U);
  struct sysinfo system = {};
  sysinfo(&system);
  return (uint64_t{system.loads[0]} * 100 / kCores) >> SI_LOAD_SHIFT;
}

}  // namespace

void AskForLoad(Invocation& call) { call.attachments().Set(kKey, "mem,load"); }

void ReportLoad(Invocation& call) {
  if (call.attachments().empty() || !call.attachments().Get(kKey)) return;
  call.reply_attachments().Set(
      kKey, Cat("curTime:", absl::ToUnixMillis(absl::Now()), ",load:", LoadPercent()));
}

std::optional<int> TakeLoad(Invocation& call) {
  std::optional<int> percent;
  const std::string_view report = call.reply_attachments().Get(kKey).value_or("");
  for (absl::string_view item : absl::StrSplit(AbslView(report), ',')) {
    double load = 0;
    if (absl::ConsumePrefix(&item, "load:") && absl::SimpleAtod(item, &load) && load >= 0) {
      percent = static_cast<int>(std::min(load, kHighestLoad));
    }
  }
  call.reply_attachments().Erase(kKey);
  return percent;
}

}  // namespace tandem
