#pragma once

// What the tests of handlers share.

#include <atomic>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include "tandem/testing.h"
#include "test/protocol/triple/fixture.h"

namespace tandem::test {

using absl::Milliseconds;
using absl::StatusCode;

// Say() runs a coroutine that the test supplies.
class ScriptedCoroutine final : public EchoCoProvider {
 public:
  using Handler = std::function<Coroutine<absl::Status>(ServerCall&, const Note&, Note&)>;

  explicit ScriptedCoroutine(Handler say) : say_(std::move(say)) {}

  Coroutine<absl::Status> Say(ServerCall& call, const Note& request, Note& reply) override {
    return say_(call, request, reply);
  }

 private:
  const Handler say_;
};

// Echoes after as many milliseconds as the note's number, and fails for the text "fail".
class Sleeper final : public EchoCoProvider {
 public:
  Coroutine<absl::Status> Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
    ++begun;
    absl::Status slept = co_await Sleep(Milliseconds(request.number()));
    if (absl::IsCancelled(slept)) ++cancelled;
    if (request.text() == "fail") slept.Update(absl::NotFoundError(Cat("at ", request.number())));
    reply = request;
    co_return slept;
  }

  std::atomic<int> begun{0};
  std::atomic<int> cancelled{0};
};

inline constexpr int kAnHour = 3'600'000;

// Exports `provider` by `scheme`, and returns a patient consumer of it.
template <class Consumer = EchoConsumer>
Consumer Connect(Application& app, const std::shared_ptr<Provider>& provider,
                 std::string_view scheme, std::string_view query = {}) {
  if (scheme == "inproc") return testing::Serve<Consumer>(app, provider, query);
  const Exported exported = Must(app.Export(provider, Cat(scheme, "://127.0.0.1:0?", query)));
  return Must(app.Refer<Consumer>(At(exported, kPatient)));
}

}  // namespace tandem::test
