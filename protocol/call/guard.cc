#include "protocol/call/guard.h"

#include <exception>
#include <utility>
#include <vector>

#include "protocol/call/call_context.h"
#include "spi/base/exception.h"
#include "tandem/invoker.h"

namespace tandem {
namespace {

// An exception cannot be read while it unwinds, so Completions wait here for the catch block.
thread_local std::vector<Completion>* unwound = nullptr;

absl::Status Dropped() {
  return absl::InternalError("the handler or a filter dropped the call without answering it");
}

[[gnu::cold]] void EndOrphans(std::vector<Completion>& orphans, const absl::Status& thrown) {
  for (Completion& orphan : orphans) orphan(thrown.ok() ? Dropped() : thrown);
}

// Each catch keeps its own list. One further out may belong to a handler that is waiting for the
// very call that an orphan would end.
template <class Code, class OnThrow>
void Catch(const Code& code, const OnThrow& on_throw) {
  std::vector<Completion> orphans;
  std::vector<Completion>* const outer = std::exchange(unwound, &orphans);
  absl::Status thrown;
  try {
    code();
  } catch (...) {
    thrown = internal::CurrentExceptionStatus();
    on_throw(thrown);
  }
  unwound = outer;
  if (!orphans.empty()) [[unlikely]]
    EndOrphans(orphans, thrown);
}

}  // namespace

absl::Status internal::CurrentExceptionStatus() {
  return absl::UnknownError(DescribeCurrentException());
}

void Completion::operator()(absl::Status status) noexcept {
  if (!function_) return;
  // A handler may be ending another's call, or its own after that has been cancelled.
  const internal::ContextScope::None outside;
  if (!may_throw_) return std::exchange(function_, nullptr)(std::move(status));
  Catch([&] { std::exchange(function_, nullptr)(std::move(status)); }, [](const absl::Status&) {});
}

void Completion::Drop() noexcept {
  if (unwound != nullptr && std::uncaught_exceptions() > 0) {
    unwound->push_back(std::move(*this));
  } else {
    (*this)(Dropped());
  }
}

void RunGuarded(Logger& log, const google::protobuf::MethodDescriptor& method,
                absl::FunctionRef<void()> user_code) {
  Catch(user_code, [&](const absl::Status& thrown) {
    log.WarnNoisy("a call of ", method.full_name(), " threw: ", thrown.message());
  });
}

}  // namespace tandem
