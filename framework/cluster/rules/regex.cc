#include "framework/cluster/rules/regex.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using Bytes = std::bitset<256>;

Bytes Range(unsigned char first, unsigned char last) {
  Bytes bytes;
  for (int byte = first; byte <= last; ++byte) bytes.set(byte);
  return bytes;
}

Bytes Only(char c) { return Range(c, c); }

// In UTF-8, a byte that follows the first of its character.
bool Continues(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

std::optional<Bytes> NamedClass(char name) {
  Bytes bytes;
  switch (absl::ascii_tolower(name)) {
    case 'd':
      bytes = Range('0', '9');
      break;
    case 'w':
      bytes = Range('0', '9') | Range('a', 'z') | Range('A', 'Z') | Only('_');
      break;
    case 's':
      bytes = Range('\t', '\r') | Only(' ');
      break;
    default:
      return std::nullopt;
  }
  return absl::ascii_isupper(name) ? ~bytes : bytes;
}

}  // namespace

// Recursive descent. After an error nothing is left to read, which ends every loop.
class Regex::Compiler {
 public:
  using Steps = std::vector<Step>;
  using Op = Step::Op;

  explicit Compiler(std::string_view pattern) : rest_(pattern) {}

  absl::StatusOr<Steps> Run() {
    any_case_ = Take("(?i)");
    Steps steps = Alternatives(0);
    if (!rest_.empty()) Fail("has a ')' without a '('");
    if (!error_.empty()) return absl::InvalidArgumentError(error_);
    return steps;
  }

 private:
  static constexpr int kEndless = -1;

  static Step Control(Op op, int offset = 0) { return {op, offset, {}}; }
  static Step Taking(const Bytes& bytes) { return {Op::kTake, 0, bytes}; }
  static int Size(const Steps& steps) { return static_cast<int>(steps.size()); }

  void Fail(std::string why) {
    if (error_.empty()) error_ = std::move(why);
    rest_ = {};
  }

  bool Take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  char Next() {
    if (rest_.empty()) {
      Fail("ends too early");
      return '\0';
    }
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void Append(Steps& steps, const Steps& more) {
    if (steps.size() + more.size() > kMaxSteps) {
      return Fail(Cat("exceeds the limit of ", kMaxSteps, " steps"));
    }
    for (const Step& step : more) steps.push_back(step);
  }

  Steps Alternatives(int depth) {
    if (depth > kMaxDepth) Fail(Cat("nests deeper than the limit of ", kMaxDepth));
    Steps steps = Sequence(depth);
    while (Take("|")) {
      const Steps other = Sequence(depth);
      Steps either = {Control(Op::kFork, Size(steps) + 2)};
      Append(either, steps);
      Append(either, {Control(Op::kJump, Size(other) + 1)});
      Append(either, other);
      steps = std::move(either);
    }
    return steps;
  }

  Steps Sequence(int depth) {
    Steps steps;
    while (!rest_.empty() && rest_.front() != '|' && rest_.front() != ')') {
      Append(steps, Repeated(Atom(depth)));
    }
    return steps;
  }

  int Count() {
    if (rest_.empty() || !absl::ascii_isdigit(rest_.front())) Fail("needs a number in {}");
    int count = 0;
    while (!rest_.empty() && absl::ascii_isdigit(rest_.front())) {
      count = count * 10 + (Next() - '0');
      if (count > static_cast<int>(kMaxSteps)) Fail(Cat("repeats more than ", kMaxSteps, " times"));
    }
    return count;
  }

  Steps Repeated(Steps atom) {
    int least = 0;
    int most = kEndless;
    if (Take("+")) {
      least = 1;
    } else if (Take("?")) {
      most = 1;
    } else if (Take("{")) {
      least = most = Count();
      if (Take(",")) most = rest_.starts_with('}') ? kEndless : Count();
      if (!Take("}") || (most != kEndless && most < least)) Fail("has a malformed {}");
    } else if (!Take("*")) {
      return atom;
    }
    Take("?");  // reluctance makes no difference to a whole match
    Steps steps;
    for (int i = 0; i < least; ++i) Append(steps, atom);
    for (int i = least; i < most; ++i) {
      Append(steps, {Control(Op::kFork, Size(atom) + 1)});
      Append(steps, atom);
    }
    if (most == kEndless) {
      Append(steps, {Control(Op::kFork, Size(atom) + 2)});
      Append(steps, atom);
      Append(steps, {Control(Op::kJump, -Size(atom) - 1)});
    }
    return steps;
  }

  Steps Atom(int depth) {
    if (const std::optional<Bytes> named = TakeNamedClass()) return OneOf(*named);
    const char c = Next();
    switch (c) {
      case '(': {
        if (!Take("?:") && Take("?")) Fail("uses a (? construct, which is not supported");
        Steps steps = Alternatives(depth + 1);
        if (!Take(")")) Fail("has a '(' without a ')'");
        return steps;
      }
      case '[':
        return OneOf(Class());
      case '.':
        return OneOf(~(Only('\n') | Only('\r')));
      case '^':
        return {Control(Op::kAtStart)};
      case '$':
        return {Control(Op::kAtEnd)};
      case '*':
      case '+':
      case '?':
      case '{':
        Fail(Cat("has a '", std::string(1, c), "' with nothing to repeat"));
        return {};
      default: {
        Steps steps = {Taking(Folded(Only(c == '\\' ? Escaped() : c)))};
        while (!rest_.empty() && Continues(rest_.front())) steps.push_back(Taking(Only(Next())));
        return steps;
      }
    }
  }

  // One character. A class has either every character beyond ASCII or none.
  static Steps OneOf(const Bytes& bytes) {
    if (!bytes.test(0xFF)) return {Taking(bytes)};
    const Bytes following = Range(0x80, 0xBF);
    return {Taking(bytes & ~following), Control(Op::kFork, 3), Taking(following),
            Control(Op::kJump, -2)};
  }

  Bytes Folded(Bytes bytes) const {
    for (int lower = 'a'; any_case_ && lower <= 'z'; ++lower) {
      const int upper = lower - 'a' + 'A';
      if (bytes.test(lower) || bytes.test(upper)) bytes.set(lower).set(upper);
    }
    return bytes;
  }

  std::optional<Bytes> TakeNamedClass() {
    if (rest_.size() < 2 || rest_.front() != '\\') return std::nullopt;
    const std::optional<Bytes> named = NamedClass(rest_[1]);
    if (named) rest_.remove_prefix(2);
    return named;
  }

  char Escaped() {
    const char c = Next();
    if (c == 't') return '\t';
    if (c == 'n') return '\n';
    if (c == 'r') return '\r';
    if (absl::ascii_isalnum(c)) Fail(Cat("uses \\", std::string(1, c), ", which is not supported"));
    return c;
  }

  char ClassMember() {
    if (rest_.starts_with('[') || rest_.starts_with("&&")) {
      Fail("combines classes, which is not supported");
    }
    const char c = Take("\\") ? Escaped() : Next();
    if (!absl::ascii_isascii(c)) Fail("has a class with a character beyond ASCII");
    return c;
  }

  Bytes Class() {
    const bool negated = Take("^");
    Bytes bytes;
    do {
      if (const std::optional<Bytes> named = TakeNamedClass()) {
        bytes |= *named;
        continue;
      }
      const char first = ClassMember();
      const char last = !rest_.starts_with("-]") && Take("-") ? ClassMember() : first;
      if (last < first) Fail("has a range that runs backwards");
      bytes |= Range(first, last);
    } while (error_.empty() && !Take("]"));
    return negated ? ~Folded(bytes) : Folded(bytes);
  }

  std::string_view rest_;
  bool any_case_ = false;
  std::string error_;
};

absl::StatusOr<Regex> Regex::Compile(std::string_view pattern) {
  if (pattern.size() > kMaxPatternBytes) {
    return absl::InvalidArgumentError(Cat("exceeds the limit of ", kMaxPatternBytes, " bytes"));
  }
  absl::StatusOr<std::vector<Step>> steps = Compiler(pattern).Run();
  if (!steps.ok()) return steps.status();
  Regex regex;
  regex.steps_ = *std::move(steps);
  return regex;
}

bool Regex::Matches(std::string_view text) const {
  if (text.size() > kMaxTextBytes) return false;
  const int end = static_cast<int>(steps_.size());
  std::vector<int> now = {0};
  std::vector<int> next;
  for (size_t at = 0; !now.empty(); ++at) {
    std::bitset<kMaxSteps + 1> seen;
    while (!now.empty()) {
      const int index = now.back();
      now.pop_back();
      if (seen.test(index)) continue;
      seen.set(index);
      if (index == end) {
        if (at == text.size()) return true;
        continue;
      }
      const Step& step = steps_[index];
      switch (step.op) {
        case Step::Op::kTake:
          if (at < text.size() && step.bytes.test(static_cast<unsigned char>(text[at]))) {
            next.push_back(index + 1);
          }
          break;
        case Step::Op::kFork:
          now.push_back(index + 1);
          [[fallthrough]];
        case Step::Op::kJump:
          now.push_back(index + step.offset);
          break;
        case Step::Op::kAtStart:
          if (at == 0) now.push_back(index + 1);
          break;
        case Step::Op::kAtEnd:
          if (at == text.size()) now.push_back(index + 1);
          break;
      }
    }
    now.swap(next);
  }
  return false;
}

}  // namespace tandem
