#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tandem::test {

// The provider's settings, under which the traffic is more than its memory holds.
inline constexpr std::string_view kHeavyProvider = "register=false&memory=67108864&queues=-1";

// Sends one bout of honest heavy traffic to the Flow at `port`, from a consumer of its own: large
// messages on both protocols, thousands of streams, and replies for callbacks that are slow.
// `meanwhile` runs once that has begun. It fails the test unless every call ends once and well, or
// with `lossy` also as a lost connection. Returns how the calls ended.
std::string SendHeavyTraffic(int port, uint64_t seed, bool lossy,
                             const std::function<void()>& meanwhile);

}  // namespace tandem::test
