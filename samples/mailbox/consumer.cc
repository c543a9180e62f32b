// Adds 1 to demo.Counter 500 times at once, and prints the total:  mailbox_consumer [url]

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

#include "counter.tandem.h"
#include "tandem/tandem.h"

namespace {

tandem::Coroutine<absl::StatusOr<int64_t>> AddOnes(demo::CounterConsumer counter, int count) {
  demo::Amount one;
  one.set_value(1);

  // Each call starts here, so all are in flight before the first is awaited.
  std::vector<tandem::PendingReply<demo::Amount>> calls;
  calls.reserve(count);
  for (int i = 0; i < count; ++i) calls.push_back(counter.Add(tandem::kAwait, one));

  int64_t highest = 0;
  for (auto& call : calls) {
    const absl::StatusOr<demo::Amount> total = co_await call;
    if (!total.ok()) co_return total.status();
    highest = std::max(highest, total->value());
  }
  co_return highest;
}

}  // namespace

int main(int argc, char** argv) {
  tandem::Application app("counter-consumer");
  const char* url = argc > 1 ? argv[1] : "dubbo://127.0.0.1:20880";
  const auto counter = app.Refer<demo::CounterConsumer>(url);
  const auto total = counter.ok() ? tandem::Wait(AddOnes(*counter, 500)) : counter.status();
  if (!total.ok()) {
    std::cerr << total.status() << '\n';
    return 1;
  }
  std::cout << "total " << *total << '\n';
}
