#pragma once

#include <functional>
#include <optional>

#include "test/support/echo.h"

namespace tandem::test {

// Echoes with coroutines. Chat() first runs `each`, if there is one. Threads: any.
class CoroutineFlow final : public FlowCoProvider {
 public:
  Coroutine<absl::Status> Say(ServerCall& /*call*/, const Note& request, Note& reply) override {
    reply = request;
    co_return absl::OkStatus();
  }
  Coroutine<absl::Status> Chat(ServerCall& /*call*/, Reader<Note> requests,
                               Writer<Note> replies) override {
    while (const std::optional<Note> note = co_await requests.Read(kAwait)) {
      if (each) each();
      const bool sent = co_await replies.Write(kAwait, *note);
      if (!sent) break;
    }
    co_return absl::OkStatus();
  }

  std::function<void()> each;
};

}  // namespace tandem::test
