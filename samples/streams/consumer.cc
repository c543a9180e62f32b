// Makes a call of each kind to demo.Numbers:  streams_consumer [url [blocking|coroutines]]

#include <cstdint>
#include <iostream>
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

absl::Status Blocking(const demo::NumbersConsumer& numbers) {
  const tandem::ReplyStream<Number> count = numbers.Count(MakeNumber(3));
  while (const std::optional<Number> number = count.Read()) {
    std::cout << "count " << number->value() << '\n';
  }
  if (absl::Status status = count.Finish(); !status.ok()) return status;

  const tandem::RequestStream<Number, Number> sum = numbers.Sum();
  for (int i = 1; i <= 100; ++i) {
    if (!sum.Write(MakeNumber(i))) break;  // Finish() says why.
  }
  const absl::StatusOr<Number> total = sum.Finish();
  if (!total.ok()) return total.status();
  std::cout << "sum " << total->value() << '\n';

  // Each request depends on the reply before it.
  const tandem::DuplexStream<Number, Number> square = numbers.Square();
  std::optional<Number> number = MakeNumber(2);
  while (number && number->value() < 100 && square.Write(*number)) {
    number = square.Read();
    if (number) std::cout << "square " << number->value() << '\n';
  }
  return square.Finish();
}

tandem::Coroutine<absl::Status> Awaiting(demo::NumbersConsumer numbers) {
  const auto count = numbers.Count(MakeNumber(3));
  while (const std::optional<Number> number = co_await count.Read(tandem::kAwait)) {
    std::cout << "count " << number->value() << '\n';
  }
  const absl::Status counted = co_await count.Finish(tandem::kAwait);
  if (!counted.ok()) co_return counted;

  const auto sum = numbers.Sum();
  for (int i = 1; i <= 100; ++i) {
    if (!co_await sum.Write(tandem::kAwait, MakeNumber(i))) break;
  }
  const absl::StatusOr<Number> total = co_await sum.Finish(tandem::kAwait);
  if (!total.ok()) co_return total.status();
  std::cout << "sum " << total->value() << '\n';

  const auto square = numbers.Square();
  std::optional<Number> number = MakeNumber(2);
  while (number && number->value() < 100) {
    co_await square.Write(tandem::kAwait, *number);
    number = co_await square.Read(tandem::kAwait);
    if (number) std::cout << "square " << number->value() << '\n';
  }
  co_return co_await square.Finish(tandem::kAwait);
}

}  // namespace

int main(int argc, char** argv) {
  tandem::Application app("numbers-consumer");
  const auto numbers =
      app.Refer<demo::NumbersConsumer>(argc > 1 ? argv[1] : "tri://127.0.0.1:50051");
  const bool coroutines = argc > 2 && std::string_view(argv[2]) == "coroutines";
  absl::Status status = numbers.status();
  if (status.ok()) status = coroutines ? tandem::Wait(Awaiting(*numbers)) : Blocking(*numbers);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
