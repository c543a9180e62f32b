#include "ranker.h"

#include "tandem/testing.h"

// The tenant reaches each source, and one that hangs is left out after 20 ms.
int main() {
  namespace testing = tandem::testing;
  const tandem::Promise<demo::Row> never;
  tandem::Application app("test");
  const auto quick = testing::Fake<demo::FeaturesConsumer>(
      app, [](tandem::ServerCall& call, const demo::Query& /*query*/) {
        demo::Row row;
        row.add_values(call.attachments().Get("tenant") == "acme" ? 1 : 0);
        return row;
      });
  const auto hung = testing::Fake<demo::FeaturesConsumer>(
      app, [&](const demo::Query& /*query*/) -> tandem::Coroutine<absl::StatusOr<demo::Row>> {
        co_return co_await never.future();
      });
  const auto model = testing::Serve<demo::ModelConsumer>(app, std::make_shared<Model>());
  const Ranker::Parts parts{quick, quick, hung, model, app.MakePool("cpu", "").value()};
  const auto ranker = testing::Serve<demo::RankerConsumer>(app, std::make_shared<Ranker>(parts));

  testing::ManualClock clock;
  auto reply = ranker.Rank(tandem::kAwait, {}, tandem::CallOptions().Attach("tenant", "acme"));
  clock.Advance(absl::Milliseconds(19));
  const bool waited = !reply.ready();
  clock.Advance(absl::Milliseconds(1));
  return waited && reply.ready() && tandem::Wait(reply).value().score() == 2 ? 0 : 1;
}
