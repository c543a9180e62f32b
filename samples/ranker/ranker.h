#pragma once

#include <numeric>

#include "ranker.tandem.h"
#include "tandem/tandem.h"

// Stands for a model that costs much for each run, and little for each row in it.
class Model final : public demo::ModelBatchingProvider {
  absl::Status Score(tandem::Batch<demo::Row, demo::Result> batch) override {
    for (const auto& [call, row, result, status] : batch) {
      if (row.values().empty()) status = absl::NotFoundError("the item has no features");
      result.set_score(std::reduce(row.values().begin(), row.values().end()));
    }
    return absl::OkStatus();
  }
};

class Ranker final : public demo::RankerCoProvider {
 public:
  struct Parts {
    demo::FeaturesConsumer users, items, trends;
    demo::ModelConsumer model;
    tandem::Pool cpu;
  };
  explicit Ranker(Parts parts) : use_(std::move(parts)) {}

  tandem::Coroutine<absl::Status> Rank(tandem::ServerCall& /*call*/, const demo::Query& query,
                                       demo::Result& result) override {
    const auto rows = co_await tandem::WhenAll(Fetch(use_.users, query), Fetch(use_.items, query),
                                               Fetch(use_.trends, query));
    const auto row = co_await use_.cpu.Run([&] { return std::apply(Join, rows); });
    if (!row.ok()) co_return row.status();
    const auto scored = co_await use_.model.Score(tandem::kAwait, *row);
    if (scored.ok()) result = *scored;
    co_return scored.status();
  }

 private:
  // A source that fails, or takes over 20 ms, is left out.
  static tandem::Coroutine<demo::Row> Fetch(demo::FeaturesConsumer source, demo::Query query) {
    const auto first = co_await tandem::WhenAny(source.Get(tandem::kAwait, query),
                                                tandem::Sleep(absl::Milliseconds(20)));
    co_return first.index() == 0 ? std::get<0>(first).value_or(demo::Row()) : demo::Row();
  }
  static demo::Row Join(demo::Row user, const demo::Row& item, const demo::Row& trend) {
    for (const demo::Row* more : {&item, &trend}) user.MergeFrom(*more);
    return user;
  }

  const Parts use_;
};
