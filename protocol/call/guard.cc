#include "protocol/call/guard.h"

#include <exception>
#include <utility>
#include <vector>

#include "spi/base/exception.h"
#include "tandem/invoker.h"

namespace tandem {
namespace {

// An exception cannot be read while it unwinds, so Completions wait here for the catch block.
thread_local std::vector<Completion>* unwound = nullptr;

absl::Status Dropped() {
  return absl::InternalError("the handler or a filter dropped the call without answering it");
}

}  // namespace

absl::Status CurrentExceptionStatus() { return absl::UnknownError(DescribeCurrentException()); }

void Completion::operator()(absl::Status status) noexcept {
  if (!function_) return;
  try {
    std::exchange(function_, nullptr)(std::move(status));
  } catch (...) {  // NOLINT(bugprone-empty-catch): unwinding has dropped the Completion it held.
  }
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
  std::vector<Completion> orphans;
  std::vector<Completion>* const outer = std::exchange(unwound, &orphans);
  absl::Status thrown;
  try {
    user_code();
  } catch (...) {
    thrown = CurrentExceptionStatus();
    log.WarnNoisy("a call of ", method.full_name(), " threw: ", thrown.message());
  }
  unwound = outer;
  for (Completion& orphan : orphans) orphan(thrown.ok() ? Dropped() : thrown);
}

}  // namespace tandem
