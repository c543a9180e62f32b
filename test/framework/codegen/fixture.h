#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tandem/tandem.h"
#include "test/support/catch.h"

namespace tandem::test {

inline constexpr const char* kLoopbackUrl = "dubbo://127.0.0.1:0";
inline constexpr const char* kInprocUrl = "inproc://codegen";

// Exports `provider` and returns a consumer of it, whose timeout is there only to catch a hang.
template <class Consumer>
Consumer Connect(Application& app, const std::shared_ptr<Provider>& provider,
                 std::string_view url = kLoopbackUrl) {
  Url bound = Must(app.Export(provider, url)).url();
  return Must(app.Refer<Consumer>(bound.Erase("dispatcher").Set("timeout", "30000").ToString()));
}

// The message with `value` in its field of that name.
template <class Message, class Value>
Message With(const Value& value) {
  Message message;
  message.set_value(value);
  return message;
}

}  // namespace tandem::test
