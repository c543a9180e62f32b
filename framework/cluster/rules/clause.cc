#include "framework/cluster/rules/clause.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "framework/cluster/rules/matchers.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "protocol/java/mapping.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/service/service_key.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Pattern = Clause::Pattern;
using MaybeText = std::optional<std::string_view>;

constexpr size_t kNone = std::string_view::npos;

// In these functions `scratch` holds the result where nothing else does.

MaybeText UrlValue(const Url& url, std::string_view key, std::string& scratch) {
  if (key == "host") return url.host();
  if (key == "protocol") return url.scheme();
  if (key == "path") return url.path();
  if (key == "address") return scratch = url.port() != 0 ? url.Address() : url.host();
  if (key == "port") return url.port() != 0 ? MaybeText(scratch = Cat(url.port())) : std::nullopt;
  return url.Get(key);
}

// The message's field at `position` in the order of their numbers, as text.
MaybeText FieldValue(const Message& message, int position, std::string& scratch) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (position >= type.field_count()) return std::nullopt;
  const FieldDescriptor* field = nullptr;
  for (int passed = 0; passed <= position; ++passed) {
    const int after = field != nullptr ? field->number() : 0;
    field = nullptr;
    for (int i = 0; i < type.field_count(); ++i) {
      const int number = type.field(i)->number();
      if (number > after && (field == nullptr || number < field->number())) field = type.field(i);
    }
  }
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (field == nullptr || field->is_repeated()) return std::nullopt;
  if (field->has_presence() && !values.HasField(message, field)) return std::nullopt;
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return values.GetStringReference(message, field, &scratch);
    case FieldDescriptor::CPPTYPE_INT32:
      return scratch = Cat(values.GetInt32(message, field));
    case FieldDescriptor::CPPTYPE_INT64:
      return scratch = Cat(values.GetInt64(message, field));
    case FieldDescriptor::CPPTYPE_UINT32:
      return scratch = Cat(values.GetUInt32(message, field));
    case FieldDescriptor::CPPTYPE_UINT64:
      return scratch = Cat(values.GetUInt64(message, field));
    case FieldDescriptor::CPPTYPE_BOOL:
      return values.GetBool(message, field) ? "true" : "false";
    case FieldDescriptor::CPPTYPE_ENUM:
      return scratch = values.GetEnum(message, field)->name();
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (field->message_type()->file()->name() != "google/protobuf/wrappers.proto") break;
      return FieldValue(values.GetMessage(message, field), 0, scratch);
    default:
      break;
  }
  return std::nullopt;
}

std::string_view Trim(std::string_view text) {
  return StdView(absl::StripAsciiWhitespace(AbslView(text)));
}

// Reads one side of a condition.
class ClauseParser {
 public:
  ClauseParser(const YamlNode& node, RuleReader& reader) : node_(node), reader_(reader) {}

  // A side is words, each with a sign before it that says what it is. As in Java, a sign without a
  // word is passed over, and a key that comes again adds to its alternatives.
  std::vector<Clause> Parse(std::string_view whole, Side side) {
    std::vector<Clause> clauses;
    Clause* clause = nullptr;
    std::vector<Pattern>* values = nullptr;
    for (std::string_view text = whole; !text.empty() && reader_.status().ok();) {
      const std::string_view sign = Take(text, text.find_first_not_of("&!=,"));
      const std::string_view word = Take(text, text.find_first_of("&!=, \t\r\n\f\v"));
      if (word.empty()) continue;
      if (sign.empty() || sign == "&") {
        clause = &FindOrAdd(ParseKey(WithoutSide(word), side), clauses);
        values = nullptr;
        continue;
      }
      if (clause != nullptr && sign == "=") {
        values = &clause->wanted;
      } else if (clause != nullptr && sign == "!=") {
        values = &clause->refused;
      } else if (values == nullptr || sign != ",") {
        reader_.Fail(node_, Quote(whole), " is neither key = a,b nor key != a,b");
        break;
      }
      values->push_back(ParsePattern(word));
    }
    for (const Clause& each : clauses) {
      if (!each.wanted.empty() || !each.refused.empty()) continue;
      reader_.Warn(node_, Quote(each.key), " is compared with nothing, so its test always fails");
    }
    if (clauses.empty()) reader_.Fail(node_, Quote(whole), " has no key");
    return clauses;
  }

 private:
  static constexpr size_t kMaxClauses = 64;

  // Takes what comes before `end`, and drops the spaces after it.
  static std::string_view Take(std::string_view& text, size_t end) {
    const std::string_view taken = text.substr(0, end);
    text = Trim(text.substr(taken.size()));
    return taken;
  }

  static std::string_view WithoutSide(std::string_view key) {
    for (const std::string_view side : {"consumer.", "provider."}) {
      if (key.starts_with(side)) return key.substr(side.size());
    }
    return key;
  }

  // The "x" of "name[x]".
  MaybeText Subscript(std::string_view key, std::string_view opening) {
    if (!key.starts_with(opening)) return std::nullopt;
    if (const size_t end = key.find("]."); end != kNone) {
      reader_.Warn(node_, "in ", Quote(key), ", what follows the ] is ignored, as in Java");
      key = key.substr(0, end + 1);
    }
    return key.ends_with(']') ? key.substr(opening.size(), key.size() - opening.size() - 1) : "";
  }

  Clause& FindOrAdd(const Clause& fresh, std::vector<Clause>& clauses) {
    for (Clause& each : clauses) {
      if (each.source == fresh.source && each.key == fresh.key) return each;
    }
    if (clauses.size() == kMaxClauses) {
      reader_.Fail(node_, "one side exceeds the limit of ", kMaxClauses, " keys");
    }
    return clauses.emplace_back(fresh);
  }

  Clause ParseKey(std::string_view key, Side side) {
    Clause clause;
    clause.key = key;
    if (const MaybeText name = Subscript(key, "attachments[")) {
      clause.source = Clause::Source::kAttachment;
      clause.key = *name;
      if (name->empty()) reader_.Fail(node_, Quote(key), " is not like attachments[user]");
    } else if (const MaybeText index = Subscript(key, "arguments[")) {
      clause.source = Clause::Source::kArgument;
      if (!absl::SimpleAtoi(AbslView(*index), &clause.position) || clause.position < 0) {
        reader_.Fail(node_, Quote(key), " is not like arguments[0]");
      }
    } else if (side == Side::kConsumer && (key == "method" || key == "methods")) {
      clause.source = Clause::Source::kMethod;
    }
    if (side == Side::kProvider && clause.source != Clause::Source::kUrl) {
      reader_.Fail(node_, Quote(key), " belongs to the call, so it must stand left of =>");
    }
    return clause;
  }

  Pattern ParsePattern(std::string_view text) {
    Pattern pattern;
    pattern.text = text;
    if (text.starts_with('$')) {
      pattern.kind = Pattern::Kind::kReference;
      pattern.text = WithoutSide(text.substr(1));
    } else if (const size_t tilde = text.find('~'); tilde != kNone) {
      pattern.kind = Pattern::Kind::kRange;
      const auto read = [](std::string_view bound, int64_t& number) {
        return bound.empty() || absl::SimpleAtoi(AbslView(bound), &number);
      };
      if (!read(text.substr(0, tilde), pattern.least) ||
          !read(text.substr(tilde + 1), pattern.most) || pattern.least > pattern.most) {
        reader_.Warn(node_, Quote(text), " matches nothing: it is not a range such as 1~100");
        pattern.least = 1;
        pattern.most = 0;
      }
    }
    return pattern;
  }

  const YamlNode& node_;
  RuleReader& reader_;
};

}  // namespace

bool IsGeneric(const ClientCall& call) { return call.method().service() == GenericService(); }

std::vector<Clause> Clause::ReadAll(std::string_view text, Side side, const YamlNode& at,
                                    RuleReader& reader) {
  text = Trim(text);
  if (text.empty() || text == (side == Side::kConsumer ? "true" : "false")) return {};
  return ClauseParser(at, reader).Parse(text, side);
}

bool Clause::Pattern::Matches(std::string_view value, const Url& consumer) const {
  if (kind == Kind::kWildcard) return MatchesWildcard(text, value);
  if (kind == Kind::kRange) {
    int64_t number = 0;
    return absl::SimpleAtoi(AbslView(value), &number) && least <= number && number <= most;
  }
  std::string scratch;
  const MaybeText own = UrlValue(consumer, text, scratch);
  return own && MatchesWildcard(*own, value);
}

bool Clause::Accepts(std::span<const std::string_view> spellings, const Url& consumer) const {
  if (wanted.empty() && refused.empty()) return false;
  const auto matches = [&](const Pattern& pattern) {
    return std::ranges::any_of(
        spellings, [&](std::string_view value) { return pattern.Matches(value, consumer); });
  };
  return std::ranges::none_of(refused, matches) &&
         (wanted.empty() || std::ranges::any_of(wanted, matches));
}

bool Clause::Accepts(MaybeText value, const Url& consumer) const {
  return value && Accepts(std::span(&*value, 1), consumer);
}

bool Clause::HoldsForUrl(const Url& url, const Url& consumer) const {
  std::string scratch;
  return Accepts(UrlValue(url, key, scratch), consumer);
}

// Either spelling of a value will do.
bool Clause::HoldsForArgument(const ClientCall& call, const JavaArguments* java,
                              const Url& consumer) const {
  if (IsGeneric(call)) return false;
  std::string scratch;
  const MaybeText field = FieldValue(internal::PeekRequest(call), position, scratch);
  if (java == nullptr) return Accepts(field, consumer);
  // To Java a parameter that the method lacks has a value, which no rule names.
  const std::string text = java->Text(call, position).value_or("(no such argument)");
  const std::array<std::string_view, 2> spellings = {text, field.value_or(text)};
  return Accepts(spellings, consumer);
}

bool Clause::HoldsForCall(const ClientCall& call, const JavaArguments* java,
                          const Url& consumer) const {
  std::string scratch;
  switch (source) {
    case Source::kAttachment:
      return Accepts(call.attachments().Get(key), consumer);
    case Source::kArgument:
      return HoldsForArgument(call, java, consumer);
    case Source::kMethod: {
      if (IsGeneric(call))
        return Accepts(FieldValue(internal::PeekRequest(call), 0, scratch), consumer);
      const std::string_view name = call.method().name();
      scratch = tandem::java::MethodName(call.method());
      const std::array<std::string_view, 2> spellings = {name, scratch};
      return Accepts(spellings, consumer);
    }
    case Source::kUrl:
      break;
  }
  return HoldsForUrl(consumer, consumer);
}

}  // namespace tandem
