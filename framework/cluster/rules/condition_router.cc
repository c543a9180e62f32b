#include "framework/cluster/rules/condition_router.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "framework/cluster/arguments/java_arguments.h"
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
using MaybeText = std::optional<std::string_view>;

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kMaxConditions = 256;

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

// A generic call names its method in its first field, and has its arguments in JSON.
bool IsGeneric(const ClientCall& call) { return call.method().service() == GenericService(); }

// One of the alternatives after `=` or `!=`.
struct Pattern {
  enum class Kind : uint8_t { kWildcard, kRange, kReference };

  bool Matches(std::string_view value, const Url& consumer) const {
    if (kind == Kind::kWildcard) return MatchesWildcard(text, value);
    if (kind == Kind::kRange) {
      int64_t number = 0;
      return absl::SimpleAtoi(AbslView(value), &number) && least <= number && number <= most;
    }
    std::string scratch;
    const MaybeText own = UrlValue(consumer, text, scratch);
    return own && MatchesWildcard(*own, value);
  }

  Kind kind = Kind::kWildcard;
  std::string text;
  int64_t least = std::numeric_limits<int64_t>::min();
  int64_t most = std::numeric_limits<int64_t>::max();
};

// All that one side of a condition says about one key.
struct Clause {
  enum class Source : uint8_t { kUrl, kMethod, kAttachment, kArgument };

  bool Accepts(std::span<const std::string_view> spellings, const Url& consumer) const {
    if (wanted.empty() && refused.empty()) return false;
    const auto matches = [&](const Pattern& pattern) {
      return std::ranges::any_of(
          spellings, [&](std::string_view value) { return pattern.Matches(value, consumer); });
    };
    return std::ranges::none_of(refused, matches) &&
           (wanted.empty() || std::ranges::any_of(wanted, matches));
  }

  bool Accepts(MaybeText value, const Url& consumer) const {
    return value && Accepts(std::span(&*value, 1), consumer);
  }

  bool HoldsForUrl(const Url& url, const Url& consumer) const {
    std::string scratch;
    return Accepts(UrlValue(url, key, scratch), consumer);
  }

  // `java` is null unless the service has a Java interface. Either spelling of a value will do.
  bool HoldsForArgument(const ClientCall& call, const JavaArguments* java,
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

  bool HoldsForCall(const ClientCall& call, const JavaArguments* java, const Url& consumer) const {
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

  // Whether two calls of one method can differ in it.
  bool Varies(bool generic) const {
    return source == Source::kMethod ? generic : source != Source::kUrl;
  }

  Source source = Source::kUrl;
  std::string key;
  int position = 0;  // of an argument
  std::vector<Pattern> wanted;
  std::vector<Pattern> refused;
};

struct Condition {
  std::vector<Clause> when;  // empty: always
  std::vector<Clause> then;  // empty: no provider
};

std::string_view Trim(std::string_view text) {
  return StdView(absl::StripAsciiWhitespace(AbslView(text)));
}

// Reads the text of one condition.
class ConditionParser {
 public:
  ConditionParser(const YamlNode& node, RuleReader& reader) : node_(node), reader_(reader) {}

  Condition Parse() {
    const std::string_view text = Trim(node_.text);
    if (text.empty()) reader_.Fail(node_, "a condition must be text such as: host = a => zone = b");
    const size_t arrow = text.find("=>");
    const std::string_view when = arrow == kNone ? "" : Trim(text.substr(0, arrow));
    const std::string_view then = arrow == kNone ? text : Trim(text.substr(arrow + 2));
    Condition condition;
    if (!when.empty() && when != "true") condition.when = ParseSide(when, Side::kConsumer);
    if (!then.empty() && then != "false") condition.then = ParseSide(then, Side::kProvider);
    return condition;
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

  // A side is words, each with a sign before it that says what it is. As in Java, a sign without a
  // word is passed over, and a key that comes again adds to its alternatives.
  std::vector<Clause> ParseSide(std::string_view whole, Side side) {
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

class ConditionRouter final : public Router {
 public:
  ConditionRouter(std::vector<Condition> conditions, bool force, std::string application)
      : conditions_(std::move(conditions)), force_(force), application_(std::move(application)) {
    for (const Condition& condition : conditions_) {
      for (const Clause& clause : condition.when) varies_ = varies_ || clause.Varies(false);
    }
  }

  // A bit for each condition that looks into the call. Its values themselves, such as user ids,
  // would make a key for every call.
  std::string Key(const Url& url, const ClientCall& call) const override {
    std::string key;
    const bool generic = IsGeneric(call);
    if (!varies_ && !generic) return key;
    int bits = 0;
    for (const Condition& condition : conditions_) {
      bool varies = false;
      bool holds = true;
      for (const Clause& clause : condition.when) {
        if (!clause.Varies(generic)) continue;
        varies = true;
        holds = holds && clause.HoldsForCall(call, JavaArgumentsOf(call), url);
      }
      if (!varies) continue;
      if (bits % 7 == 0) key.push_back('\0');
      if (holds) key.back() = static_cast<char>(key.back() | (1 << (bits % 7)));
      ++bits;
    }
    return key;
  }

  void Route(const Url& url, const ClientCall& call,
             std::vector<const Member*>& members) const override {
    for (const Condition& condition : conditions_) {
      if (!std::ranges::all_of(condition.when, [&](const Clause& clause) {
            return clause.HoldsForCall(call, JavaArgumentsOf(call), url);
          })) {
        continue;
      }
      std::vector<const Member*> kept;
      bool any_passed = false;
      for (const Member* member : members) {
        const Url& provider = member->url();
        if (!application_.empty() && provider.Get("application") != application_) {
          kept.push_back(member);
        } else if (!condition.then.empty() &&
                   std::ranges::all_of(condition.then, [&](const Clause& clause) {
                     return clause.HoldsForUrl(provider, url);
                   })) {
          kept.push_back(member);
          any_passed = true;
        }
      }
      if (any_passed || force_ || condition.then.empty()) members = std::move(kept);
    }
  }

 private:
  // A router serves one consumer, and so one service.
  const JavaArguments* JavaArgumentsOf(const ClientCall& call) const {
    const google::protobuf::ServiceDescriptor& service = *call.method().service();
    std::call_once(java_once_, [&] {
      if (!java::ServiceMapping::IsDeclared(service)) return;
      if (auto arguments = JavaArguments::Of(service); arguments.ok())
        java_ = *std::move(arguments);
    });
    return java_ ? &*java_ : nullptr;
  }

  const std::vector<Condition> conditions_;
  const bool force_;
  const std::string application_;
  bool varies_ = false;
  mutable std::once_flag java_once_;
  mutable std::optional<JavaArguments> java_;
};

}  // namespace

std::shared_ptr<const Router> ReadConditionRouter(const YamlNode& root,
                                                  std::string provider_application,
                                                  RuleReader& reader) {
  if (const YamlNode& version = root["configVersion"]; version.text.starts_with("v3.1")) {
    reader.Fail(version, "configVersion v3.1 is not supported; write the conditions as in v3.0");
  }
  const bool force = reader.Flag(root["force"], false);
  std::vector<Condition> conditions;
  for (const YamlNode* entry : reader.Body(root, "conditions")) {
    if (conditions.size() == kMaxConditions) {
      reader.Fail(*entry, "it exceeds the limit of ", kMaxConditions, " conditions");
      break;
    }
    conditions.push_back(ConditionParser(*entry, reader).Parse());
  }
  return std::make_shared<ConditionRouter>(std::move(conditions), force,
                                           std::move(provider_application));
}

}  // namespace tandem
