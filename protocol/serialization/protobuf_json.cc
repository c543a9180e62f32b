#include "protocol/serialization/protobuf_json.h"

#include <algorithm>
#include <climits>
#include <memory>
#include <set>
#include <string>

#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/type_resolver.h"
#include "google/protobuf/util/type_resolver_util.h"
#include "protocol/message/parse.h"
#include "protocol/message/parse_budget.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/log/protobuf_log.h"

namespace tandem {
namespace {

namespace util = google::protobuf::util;
using google::protobuf::Descriptor;

constexpr const char* kTypePrefix = "type.googleapis.com";

using Keys = std::set<std::string, std::less<>>;

// The names of the fields of type Any that `type` leads to.
void FindAnyKeys(const Descriptor& type, std::set<const Descriptor*>& seen, Keys& keys) {
  if (!seen.insert(&type).second) return;
  for (int i = 0; i < type.field_count(); ++i) {
    const google::protobuf::FieldDescriptor& field = *type.field(i);
    const Descriptor* held = field.message_type();
    if (field.is_map()) held = held->field(1)->message_type();
    if (held == nullptr) continue;
    if (held->well_known_type() == Descriptor::WELLKNOWNTYPE_ANY) {
      keys.insert({std::string(field.name()), std::string(field.json_name())});
    }
    FindAnyKeys(*held, seen, keys);
  }
}

// Protobuf also takes a key in single quotes, in none, or with escapes.
bool MayBeOneOf(std::string_view key, const Keys& keys) {
  constexpr std::string_view kAround = "\"' \t\n\v\f\r";
  if (keys.empty()) return false;
  key.remove_prefix(std::min(key.find_first_not_of(kAround), key.size()));
  key = key.substr(0, key.find_last_not_of(kAround) + 1);
  return keys.contains(key) || key.find('\\') != std::string_view::npos;
}

// What protobuf holds while it converts the text: two copies of it, and something for each value.
// Inside an Any it keeps each value until it has seen "@type", and again at each level below.
// Without `any_keys`, all of the text may be one.
size_t ConversionSize(std::string_view json, const Keys* any_keys) {
  constexpr size_t kValue = 48;
  constexpr size_t kKeptValue = 320;
  constexpr int kOutside = INT_MAX;
  size_t size = 2 * json.size();
  int depth = 0;
  int any_depth = any_keys == nullptr ? -1 : kOutside;  // of the object that has it as a member
  size_t token = 0;
  char quote = 0;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    const size_t levels = depth > any_depth ? depth - any_depth : 0;
    size += levels;
    if (quote != 0 && c == '\\') {
      ++i;
    } else if (quote != 0 || c == '"' || c == '\'') {
      quote = quote == 0 ? c : quote == c ? '\0' : quote;
    } else if (std::string_view("{}[]:,").find(c) != std::string_view::npos) {
      if (c == ':' && any_depth == kOutside &&
          MayBeOneOf(json.substr(token, i - token), *any_keys)) {
        any_depth = depth;
      }
      if ((c == ',' || c == '}') && depth == any_depth && any_keys != nullptr) any_depth = kOutside;
      if (c == '{' || c == '[') ++depth;
      if (c == '}' || c == ']') --depth;
      if (c != '}' && c != ']') size += kValue;
      if (c != ':') size += levels * kKeptValue;
      token = i + 1;
    }
  }
  return size;
}

// The schema is searched only for a text that could cost much.
size_t ConversionSize(std::string_view json, const Descriptor& type) {
  constexpr size_t kLittle = 256 * 1024;
  const bool is_any = type.well_known_type() == Descriptor::WELLKNOWNTYPE_ANY;
  if (json.size() < kLittle || is_any) {
    const size_t worst = ConversionSize(json, nullptr);
    if (worst < kLittle || is_any) return worst;
  }
  std::set<const Descriptor*> seen;
  Keys any_keys;
  FindAnyKeys(type, seen, any_keys);
  return ConversionSize(json, &any_keys);
}

}  // namespace

// By way of the binary form, as protobuf itself goes, so that the message can be measured first.
absl::Status ParseProtobufJson(std::string_view json, google::protobuf::Message& message,
                               bool strict) {
  const Descriptor& type = *message.GetDescriptor();
  TANDEM_RETURN_IF_ERROR(ParseBudget::Spend(ConversionSize(json, type)));
  const std::unique_ptr<util::TypeResolver> resolver(
      util::NewTypeResolverForDescriptorPool(kTypePrefix, type.file()->pool()));
  util::JsonParseOptions options;
  options.ignore_unknown_fields = !strict;
  const ProtobufLogScope log_scope;
  std::string binary;
  const auto converted =
      util::JsonToBinaryString(resolver.get(), Cat(kTypePrefix, "/", type.full_name()),
                               {json.data(), json.size()}, &binary, options);
  if (!converted.ok()) {
    return absl::InvalidArgumentError(Cat("it is not a ", type.full_name(), " in JSON: ",
                                          OneLine(std::string(converted.message()), 300)));
  }
  const std::string_view bytes = binary;
  return ParseMessage({&bytes, 1}, message);
}

}  // namespace tandem
