#pragma once

#include <concepts>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/call.h"
#include "tandem/url.h"

namespace tandem {

namespace internal {

// Inside a catch block: the exception as the kUnknown status that a throwing handler fails with.
absl::Status CurrentExceptionStatus();

}  // namespace internal

// The duty to end a call. Call it once, on any thread; after that the Invocation may be gone.
// One that is destroyed unused ends the call with an error. Move-only.
class Completion {
 public:
  template <class Function>
    requires(!std::same_as<std::decay_t<Function>, Completion> &&
             std::invocable<Function&, absl::Status>)
  Completion(Function function)  // NOLINT(google-explicit-constructor): lambdas convert.
      : function_(std::move(function)),
        may_throw_(!std::is_nothrow_invocable_v<Function&, absl::Status>) {}
  Completion(Completion&& other) noexcept
      : function_(std::move(other.function_)), may_throw_(other.may_throw_) {
    if (other.function_) other.function_ = nullptr;
  }
  Completion& operator=(Completion&& other) noexcept {
    Completion taken(std::move(other));
    function_.swap(taken.function_);
    std::swap(may_throw_, taken.may_throw_);
    return *this;
  }
  ~Completion() {
    if (function_) Drop();
  }

  // Whether the call is still waiting for this.
  explicit operator bool() const { return static_cast<bool>(function_); }

  // Does nothing the second time. An exception from the function stops here.
  void operator()(absl::Status status) noexcept;

 private:
  void Drop() noexcept;

  absl::AnyInvocable<void(absl::Status)> function_;
  bool may_throw_;
};

// Something that carries out calls: a provider, a connection to one, or a filter before either.
// Threads: any, several at once.
class Invoker {
 public:
  virtual ~Invoker() = default;

  // Fills call.reply() and calls `done`, before returning or later.
  virtual void Invoke(Invocation& call, Completion done) = 0;

  // False while a consumer with a choice should prefer another provider. Asked for every call.
  virtual bool available() const { return true; }
};

// The extension point behind `service.filter=` and `reference.filter=`: a step that every call of
// an export or a reference passes through. Threads: any, several at once.
class Filter {
 public:
  static constexpr std::string_view kExtensionKey = "filter";

  virtual ~Filter() = default;

  // Reads the filter's settings ahead of the calls. Returns the filter to use for `url`, or null
  // for this one. An error fails the Export, the Refer or the refresh. It is also called just to
  // check a URL, so it must change nothing.
  virtual absl::StatusOr<std::shared_ptr<Filter>> Configure(const Url& /*url*/, Side /*side*/) {
    return nullptr;
  }

  // Passes the call on with next.Invoke(), now or later, or ends it with `done`. To see the
  // outcome, pass on a Completion that calls `done`. `url` and `next` live as long as the call.
  virtual void Invoke(const Url& url, Invocation& call, Invoker& next, Completion done) = 0;
};

}  // namespace tandem
