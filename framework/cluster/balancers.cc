#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "framework/cluster/builtins.h"
#include "framework/cluster/consistent_hash.h"
#include "framework/cluster/random.h"
#include "framework/cluster/upstream.h"
#include "spi/base/status_macros.h"
#include "spi/url/keys.h"

namespace tandem {
namespace {

using google::protobuf::MethodDescriptor;
using Members = std::span<const Member* const>;

// Lays the members along a line, each as long as its weight. Picks by chance.
class RandomPicker : public Picker {
 public:
  RandomPicker(const MethodDescriptor& method, Members members)
      : method_(method), members_(members) {
    int divisor = 0;
    for (const Member* member : members) {
      divisor = std::gcd(divisor, weights_.emplace_back(member->Weight(method)));
    }
    for (int& weight : weights_) {
      weight = divisor > 0 ? weight / divisor : 1;
      equal_ = equal_ && weight == 1;
      ends_.push_back(length_ += weight);
    }
  }

  const Member* Pick(const ClientCall& /*call*/, Usable usable) override {
    for (int draws = 0; draws < kMostDraws && length_ > 0; ++draws) {
      const Member* drawn = At(length_ == 1 ? 0 : NextPoint());
      if (usable(*drawn)) return drawn;
    }
    return Lowest(usable, members_.size(), [](const Member&) { return 0.0; });
  }

 protected:
  static constexpr int kMostDraws = 8;

  virtual uint64_t NextPoint() { return RandomBelow(length_); }

  const Member* At(uint64_t point) const {
    return members_[equal_ ? point : std::ranges::upper_bound(ends_, point) - ends_.begin()];
  }

  // The one with the lowest score among up to `most` usable members, ties being drawn by weight.
  // A member without weight is the last resort.
  template <class Score>
  const Member* Lowest(Usable usable, size_t most, Score score) const {
    const Member* best = nullptr;
    std::pair<bool, double> best_rank;
    uint64_t tied_weight = 0;
    const size_t first = RandomBelow(members_.size());
    for (size_t step = 0; step < members_.size() && most > 0; ++step) {
      const size_t i = (first + step) % members_.size();
      if (!usable(*members_[i])) continue;
      const std::pair<bool, double> rank(weights_[i] == 0, score(*members_[i]));
      most -= weights_[i] == 0 ? 0 : 1;
      if (best != nullptr && rank > best_rank) continue;
      if (best == nullptr || rank < best_rank) tied_weight = 0;
      const uint64_t weight = std::max(weights_[i], 1);
      if (RandomBelow(tied_weight += weight) < weight) best = members_[i];
      best_rank = rank;
    }
    return best;
  }

  const MethodDescriptor& method_;
  uint64_t length_ = 0;

 private:
  const Members members_;
  std::vector<int> weights_;
  std::vector<uint64_t> ends_;
  bool equal_ = true;
};

// Walks the line in strides that share no factor with its length, so that a round visits every
// point once. Strides near the golden ratio spread each member's turns evenly through the round.
class RoundRobinPicker final : public RandomPicker {
 public:
  RoundRobinPicker(const MethodDescriptor& method, Members members)
      : RandomPicker(method, members), turn_(RandomBelow(length_)) {
    if (length_ > members.size()) stride_ = std::llround(length_ / std::numbers::phi);
    while (std::gcd(stride_, length_) != 1) ++stride_;
  }

 private:
  uint64_t NextPoint() override {
    const uint64_t turn = turn_.fetch_add(1, std::memory_order_relaxed);
    return static_cast<uint64_t>(__uint128_t{turn} * stride_ % length_);
  }

  uint64_t stride_ = 1;
  std::atomic<uint64_t> turn_;
};

// Comparing more members than this finds no better one, and would cost each call more.
constexpr size_t kMostCompared = 32;

class LeastActivePicker final : public RandomPicker {
 public:
  using RandomPicker::RandomPicker;

  const Member* Pick(const ClientCall& /*call*/, Usable usable) override {
    return Lowest(usable, kMostCompared,
                  [&](const Member& member) -> double { return member.Active(method_); });
  }
};

class ShortestResponsePicker final : public RandomPicker {
 public:
  using RandomPicker::RandomPicker;

  const Member* Pick(const ClientCall& /*call*/, Usable usable) override {
    return Lowest(usable, kMostCompared, [&](const Member& member) {
      const double seconds = absl::ToDoubleSeconds(member.Latency(method_));
      const int active = member.Active(method_);
      // One that has not been measured gets a single call first, and not a flood.
      constexpr double kUnknown = 1e9;
      return seconds > 0 ? seconds * (active + 1) : kUnknown * active;
    });
  }
};

// The better of two that are drawn by weight.
class AdaptivePicker final : public RandomPicker {
 public:
  using RandomPicker::RandomPicker;

  const Member* Pick(const ClientCall& call, Usable usable) override {
    const Member* one = RandomPicker::Pick(call, usable);
    if (one == nullptr) return nullptr;
    const Member* other = RandomPicker::Pick(call, usable);
    if (other == nullptr) return one;
    // A provider that reports no load must not win by its silence.
    const std::optional<int> loads[] = {Upstream::Of(*one).state()->load(),
                                        Upstream::Of(*other).state()->load()};
    const bool comparable = loads[0] && loads[1];
    return Cost(*one, comparable ? *loads[0] : 0) <= Cost(*other, comparable ? *loads[1] : 0)
               ? one
               : other;
  }

 private:
  double Cost(const Member& member, int load_percent) const {
    const double milliseconds = absl::ToDoubleMilliseconds(member.Latency(method_));
    return (1 + load_percent / 100.0) * (std::sqrt(milliseconds) + 1) *
           (member.Active(method_) + 1);
  }
};

template <class Made>
class Balance final : public LoadBalance {
 public:
  absl::StatusOr<std::unique_ptr<Picker>> NewPicker(const Url& /*url*/,
                                                    const MethodDescriptor& method,
                                                    Members members) override {
    return std::make_unique<Made>(method, members);
  }
};

}  // namespace

absl::Status RegisterBuiltinBalancers(ExtensionRegistry& registry) {
  const std::pair<std::string_view, std::shared_ptr<LoadBalance>> balancers[] = {
      {"random", std::make_shared<Balance<RandomPicker>>()},
      {"roundrobin", std::make_shared<Balance<RoundRobinPicker>>()},
      {"leastactive", std::make_shared<Balance<LeastActivePicker>>()},
      {"shortestresponse", std::make_shared<Balance<ShortestResponsePicker>>()},
      {"adaptive", std::make_shared<Balance<AdaptivePicker>>()},
      {"consistenthash", MakeConsistentHash()}};
  for (const auto& [name, balancer] : balancers) {
    TANDEM_RETURN_IF_ERROR(registry.Register<LoadBalance>(name, balancer));
  }
  return registry.SetDefault<LoadBalance>(UrlKeyOf("loadbalance").fallback);
}

}  // namespace tandem
