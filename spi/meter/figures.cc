#include "spi/meter/figures.h"

#include <algorithm>
#include <atomic>

namespace tandem {
namespace {

// Replaces each total of `into` by `merge` of it and that of `other`.
template <class Merge>
void MergeTotals(MethodFigures& into, const MethodFigures& other, Merge merge) {
  const auto each = [&](auto& mine, const auto& theirs) {
    std::ranges::transform(mine, theirs, mine.begin(), merge);
  };
  each(into.ended, other.ended);
  each(into.ended_late, other.ended_late);
  into.suspended = merge(into.suspended, other.suspended);
  for (const auto count :
       {&MethodFigures::refused, &MethodFigures::expired, &MethodFigures::unreadable,
        &MethodFigures::limited, &MethodFigures::abandoned, &MethodFigures::late}) {
    into.*count = merge(into.*count, other.*count);
  }
  for (const auto histogram : {&MethodFigures::wait, &MethodFigures::run}) {
    each((into.*histogram).counts, (other.*histogram).counts);
    (into.*histogram).sum = merge((into.*histogram).sum, (other.*histogram).sum);
  }
}

}  // namespace

void Accumulate(MethodFigures& sum, const MethodFigures& part) {
  const uint64_t runs_before = CountOf(sum.run);
  if (const uint64_t runs = CountOf(part.run); runs > 0) {
    // Which pool ran it last is not known, so the busier one speaks, unless it has been left.
    if (runs_before == 0 || (runs > runs_before && !part.retired)) sum.last_run = part.last_run;
    sum.shortest_run =
        runs_before == 0 ? part.shortest_run : std::min(sum.shortest_run, part.shortest_run);
    sum.longest_run = std::max(sum.longest_run, part.longest_run);
  }
  sum.in_progress += part.in_progress;
  MergeTotals(sum, part, [](auto a, auto b) { return a + b; });
}

uint64_t NewPoolInstance() {
  static std::atomic<uint64_t> made{0};
  return ++made;
}

void Subtract(MethodFigures& now, const MethodFigures& earlier) {
  MergeTotals(now, earlier, [](auto a, auto b) { return a - std::min(a, b); });
}

}  // namespace tandem
