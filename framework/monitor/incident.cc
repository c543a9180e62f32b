#include "framework/monitor/incident.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr size_t kMostNamed = 3;

std::string NameOf(const Suspect& suspect, const IncidentKey& key) {
  if (suspect.method.empty()) return suspect.provider;
  const std::string method = suspect.service == key.subject
                                 ? suspect.method
                                 : Cat(suspect.method, " of ", suspect.service);
  return suspect.provider.empty() ? method : Cat(method, " at ", suspect.provider);
}

std::string Describe(const Impact& impact) {
  std::vector<std::string> parts;
  const auto add = [&](uint64_t count, std::string_view what) {
    const std::string_view noun = !parts.empty() ? " " : count == 1 ? " call " : " calls ";
    if (count > 0) parts.push_back(Cat(count, noun, what));
  };
  add(impact.refused, "refused");
  add(impact.expired, "expired");
  add(impact.failed, "failed");
  add(impact.timed_out, "timed out");
  add(impact.delayed, "waited over 100 ms");
  if (impact.most_waiting > 0) parts.push_back(Cat("a queue of up to ", impact.most_waiting));
  return absl::StrJoin(parts, ", ");
}

}  // namespace

Impact& Impact::operator+=(const Impact& more) {
  refused += more.refused;
  expired += more.expired;
  delayed += more.delayed;
  failed += more.failed;
  timed_out += more.timed_out;
  most_waiting = std::max(most_waiting, more.most_waiting);
  return *this;
}

std::string Incident::Title() const {
  const std::string subject = Cat(key.subject, ongoing ? " is " : " was ");
  const std::string calls =
      Cat("Calls ", key.side == Side::kProvider ? "of " : "to ",
          key.subject == MethodName::kUnknown ? "unknown methods" : key.subject, " ");
  switch (key.kind) {
    case IncidentKind::kPool:
      return Cat(subject, impact.refused > 0 ? "exhausted" : "full");
    case IncidentKind::kLimit:
      return Cat(subject, "over a limit");
    case IncidentKind::kMemory:
      return Cat("The port ", subject, "short of memory");
    case IncidentKind::kExpired:
      return Cat(calls, ongoing ? "are expiring before they run" : "expired before they ran");
    case IncidentKind::kErrors:
      return Cat(calls, ongoing ? "are failing" : "failed");
    case IncidentKind::kTimeouts:
      return Cat(calls, ongoing ? "are timing out" : "timed out");
    case IncidentKind::kEjected:
      return blame.size() > 1
                 ? Cat("Providers of ", key.subject, ongoing ? " are" : " were", " ejected")
                 : Cat("A provider of ", subject, "ejected");
    case IncidentKind::kRegistry:
      return Cat(subject, "unavailable");
  }
  return "";
}

std::string Incident::Summary() const {
  std::string text = Describe(impact);
  text = Cat(text, text.empty() ? "" : ". ", "Cause: ", cause, ".");
  if (key.subject == MethodName::kUnknown) return text;
  for (size_t i = 0; i < std::min(blame.size(), kMostNamed); ++i) {
    const long percent = std::lround(100 * blame[i].share);
    if (i > 0 && percent == 0) break;
    if (i > 0) text.pop_back();
    text += Cat(i == 0 ? Cat(" By ", BlameBy(), ": ") : ", ", NameOf(blame[i].suspect, key), " ",
                percent, "%.");
  }
  if (downstream) {
    text += Cat(" Waiting for ", NameOf(downstream->suspect, key), " took ",
                std::lround(100 * downstream->share), "%.");
  }
  return text;
}

std::string_view Incident::Advice() const {
  if (downstream && downstream->share > 0.5) {
    return "The handlers mostly wait for a downstream call. Look at its provider, or shorten its "
           "timeout.";
  }
  const bool outgoing = key.side == Side::kConsumer;
  switch (key.kind) {
    case IncidentKind::kPool:
      if (key.subject.starts_with("mailbox:")) {
        return "A mailbox runs one call at a time. Shorten the calls that hold it; a longer queue "
               "helps only with bursts.";
      }
      return "If the method that holds the threads is slower than usual, look at what it waits "
             "for. Otherwise raise threads, or add providers.";
    case IncidentKind::kLimit:
      return "Raise the limit if the method can take more. More threads do not lift it.";
    case IncidentKind::kMemory:
      return "Raise memory, or shorten the calls that hold it.";
    case IncidentKind::kExpired:
      return "They were past their deadline, or their callers had left, though the pool had room. "
             "Look for a shortage of CPU or memory, and at the callers' timeouts.";
    case IncidentKind::kErrors:
      if (key.subject == MethodName::kUnknown) {
        return "The log says what they ask for, and the failed calls say who asks. Compare that "
               "caller's interface, version, group and payload with the provider's.";
      }
      return outgoing ? "Look at the provider with the largest share, and at the failed calls."
                      : "Look at the method's failed calls, and at the calls that it makes.";
    case IncidentKind::kTimeouts:
      return outgoing ? "Look at the provider with the largest share, and compare its run time "
                        "with the timeout."
                      : "Look at the method's slowest calls, and at the calls that it makes.";
    case IncidentKind::kEjected:
      return "Calls go to the other providers until this one answers again. Look at it.";
    case IncidentKind::kRegistry:
      return "Calls go on among the providers and consumers already known. Hold deploys.";
  }
  return "";
}

std::string_view Incident::BlameBy() const {
  if (key.kind == IncidentKind::kPool) return "thread time";
  if (key.kind == IncidentKind::kMemory) return "memory";
  return key.kind == IncidentKind::kEjected ? "time ejected" : "calls";
}

}  // namespace tandem
