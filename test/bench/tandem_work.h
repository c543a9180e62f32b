#pragma once

// The kinds of work of Tandem's client. Each makes a lane's call, with a callback or without, and
// checks the reply. Owner: the client. Threads: any, each with a lane of its own.

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "echo.tandem.h"
#include "ranking.tandem.h"
#include "shapes.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/load.h"
#include "test/bench/ranking.h"
#include "test/bench/shapes.h"

namespace tandem::bench {

struct EchoWork {
  using Consumer = ::bench::EchoConsumer;
  using Reply = ::bench::Payload;

  static ::bench::Payload RequestOf(const Lane& lane) {
    ::bench::Payload request;
    request.set_data(lane.payload());
    request.set_sleep_ms(lane.sleep_ms());
    return request;
  }

  template <class... Callback>
  auto Call(const Consumer& echo, const Lane& lane, Callback... callback) {
    return echo.Call(RequestOf(lane), std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const { lane.End(reply.data()); }
};

// An echo with a `traceparent` that no other call has, and one constant attachment. One in ten is
// sampled.
struct TracedEchoWork {
  using Consumer = EchoWork::Consumer;
  using Reply = EchoWork::Reply;

  template <class... Callback>
  auto Call(const Consumer& echo, const Lane& lane, Callback... callback) {
    // The stamp becomes the end of the trace id, and the parent id.
    constexpr size_t kTraceIdEnd = 34;
    constexpr size_t kParentIdEnd = 51;
    char traceparent[] = "00-4bf92f3577b34da60000000000000000-0000000000000000-01";
    size_t place = 0;
    for (uint64_t rest = lane.stamp(); rest != 0; rest >>= 4, ++place) {
      const char digit = "0123456789abcdef"[rest & 15];
      traceparent[kTraceIdEnd - place] = digit;
      traceparent[kParentIdEnd - place] = digit;
    }
    if (lane.stamp() % 10 != 0) traceparent[sizeof traceparent - 2] = '0';
    CallOptions options;
    options.Attach("traceparent", std::string_view(traceparent, sizeof traceparent - 1));
    options.Attach("tenant", "shop-eu-west");
    return echo.Call(EchoWork::RequestOf(lane), options, std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const { lane.End(reply.data()); }
};

class ShapeWork {
 public:
  using Consumer = ::bench::ShapesConsumer;
  using Reply = ::bench::Shape;

  ShapeWork(int lanes, const ::bench::Shape& shape) : requests_(lanes, shape) {}

  template <class... Callback>
  auto Call(const Consumer& shapes, const Lane& lane, Callback... callback) {
    ::bench::Shape& request = requests_[lane.index()];
    request.set_stamp(lane.stamp());
    return shapes.Call(request, std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const {
    if (!AreEqual(reply, requests_[lane.index()])) {
      return lane.Fail("the reply differs from the request");
    }
    lane.Succeed();
  }

 private:
  std::vector<::bench::Shape> requests_;  // One for each lane.
};

class RankWork {
 public:
  using Consumer = ::bench::RankerConsumer;
  using Reply = ::bench::RankReply;

  RankWork(int lanes, std::string_view work) : requests_(lanes, MakeRankRequest(work)) {
    Rank(requests_.front(), expected_);
  }

  template <class... Callback>
  auto Call(const Consumer& ranker, const Lane& lane, Callback... callback) {
    ::bench::RankRequest& request = requests_[lane.index()];
    request.set_stamp(static_cast<int64_t>(lane.stamp()));
    return ranker.Rank(request, std::move(callback)...);
  }

  void Check(Lane& lane, const Reply& reply) const {
    if (reply.stamp() != static_cast<int64_t>(lane.stamp()) || !HaveSameItems(reply, expected_)) {
      return lane.Fail("the ranking is wrong");
    }
    lane.Succeed();
  }

 private:
  std::vector<::bench::RankRequest> requests_;  // One for each lane.
  Reply expected_;
};

}  // namespace tandem::bench
