// Serves demo.Numbers until SIGINT or SIGTERM:  streams_provider [url [blocking|coroutines]]

#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <string_view>

#include "numbers.tandem.h"
#include "tandem/tandem.h"

namespace {

using demo::Number;

Number MakeNumber(int64_t value) {
  Number number;
  number.set_value(value);
  return number;
}

absl::Status TooLarge() { return absl::OutOfRangeError("the result does not fit in 64 bits"); }

// Each open stream holds a thread of the pool.
class BlockingNumbers final : public demo::NumbersProvider {
 public:
  absl::Status Count(tandem::ServerCall& /*call*/, const Number& last,
                     tandem::Writer<Number> replies) override {
    for (int64_t i = 0; i < last.value(); ++i) {
      if (!replies.Write(MakeNumber(i + 1))) break;  // The caller has gone.
    }
    return absl::OkStatus();
  }

  absl::Status Sum(tandem::ServerCall& /*call*/, tandem::Reader<Number> requests,
                   Number& reply) override {
    int64_t sum = 0;
    while (const std::optional<Number> number = requests.Read()) {
      if (__builtin_add_overflow(sum, number->value(), &sum)) return TooLarge();
    }
    reply.set_value(sum);
    return absl::OkStatus();
  }

  absl::Status Square(tandem::ServerCall& /*call*/, tandem::Reader<Number> requests,
                      tandem::Writer<Number> replies) override {
    while (const std::optional<Number> number = requests.Read()) {
      int64_t square = 0;
      if (__builtin_mul_overflow(number->value(), number->value(), &square)) return TooLarge();
      replies.Write(MakeNumber(square));
    }
    return absl::OkStatus();
  }
};

// The same, but a stream that waits holds no thread.
class AwaitingNumbers final : public demo::NumbersCoProvider {
 public:
  tandem::Coroutine<absl::Status> Count(tandem::ServerCall& /*call*/, const Number& last,
                                        tandem::Writer<Number> replies) override {
    for (int64_t i = 0; i < last.value(); ++i) {
      if (!co_await replies.Write(tandem::kAwait, MakeNumber(i + 1))) break;
    }
    co_return absl::OkStatus();
  }

  tandem::Coroutine<absl::Status> Sum(tandem::ServerCall& /*call*/, tandem::Reader<Number> requests,
                                      Number& reply) override {
    int64_t sum = 0;
    while (const std::optional<Number> number = co_await requests.Read(tandem::kAwait)) {
      if (__builtin_add_overflow(sum, number->value(), &sum)) co_return TooLarge();
    }
    reply.set_value(sum);
    co_return absl::OkStatus();
  }

  tandem::Coroutine<absl::Status> Square(tandem::ServerCall& /*call*/,
                                         tandem::Reader<Number> requests,
                                         tandem::Writer<Number> replies) override {
    while (const std::optional<Number> number = co_await requests.Read(tandem::kAwait)) {
      int64_t square = 0;
      if (__builtin_mul_overflow(number->value(), number->value(), &square)) co_return TooLarge();
      co_await replies.Write(tandem::kAwait, MakeNumber(square));
    }
    co_return absl::OkStatus();
  }
};

absl::Status Serve(const char* url, std::string_view form) {
  tandem::Application app("numbers");
  const auto exported = form == "coroutines" ? app.Export(std::make_shared<AwaitingNumbers>(), url)
                                             : app.Export(std::make_shared<BlockingNumbers>(), url);
  if (!exported.ok()) return exported.status();
  std::cout << exported->url().ToString() << '\n' << std::flush;
  return app.Run();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      Serve(argc > 1 ? argv[1] : "tri://127.0.0.1:50051", argc > 2 ? argv[2] : "blocking");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
