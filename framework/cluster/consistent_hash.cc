#include "framework/cluster/consistent_hash.h"

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "framework/cluster/arguments/java_arguments.h"
#include "framework/cluster/hash_ring.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "protocol/message/outgoing_message.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/log/protobuf_log.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using FieldPath = std::vector<const FieldDescriptor*>;

// What says how a method's calls are hashed.
struct HashSettings {
  static HashSettings Read(ParameterReader& reader) {
    HashSettings settings;
    settings.nodes = reader.Int("hash.nodes");
    const std::string list = reader.Text("hash.arguments");
    for (const absl::string_view item : absl::StrSplit(
             AbslView(list.empty() ? "0" : std::string_view(list)), ',', absl::SkipWhitespace())) {
      int index = 0;
      if (!absl::SimpleAtoi(item, &index)) {
        reader.Reject("hash.arguments", "a list of positions such as 0,1");
      } else if (index >= 0) {
        settings.arguments.push_back(index);
      }
    }
    return settings;
  }

  int nodes = 0;
  std::vector<size_t> arguments;
  FieldPath field;
};

absl::StatusOr<FieldPath> FindField(const MethodDescriptor& method, std::string_view dotted) {
  FieldPath path;
  const google::protobuf::Descriptor* type = method.input_type();
  for (const absl::string_view name : absl::StrSplit(AbslView(dotted), '.', absl::SkipEmpty())) {
    const FieldDescriptor* field = type ? type->FindFieldByName(std::string(name)) : nullptr;
    if (field == nullptr || field->is_repeated()) {
      return absl::InvalidArgumentError(Cat("hash.field=", QuoteIfNeeded(dotted),
                                            " is not a singular field of ",
                                            method.input_type()->full_name(), "; ", method.name(),
                                            ".hash.field= sets it for that method alone"));
    }
    path.push_back(field);
    type = field->message_type();
  }
  return path;
}

// A field hashes like its value given as a call's key.
std::string KeyOf(const Message& request, const FieldPath& path) {
  const Message* message = &request;
  std::string key;
  for (const FieldDescriptor* field : path) {
    const google::protobuf::Reflection& reflection = *message->GetReflection();
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      return reflection.GetString(*message, field);
    }
    if (field->message_type() == nullptr) {
      google::protobuf::TextFormat::PrintFieldValueToString(*message, field, -1, &key);
      return key;
    }
    message = &reflection.GetMessage(*message, field);
  }
  {
    google::protobuf::io::StringOutputStream stream(&key);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    const ProtobufLogScope log_scope;
    (void)message->SerializePartialToCodedStream(&coded);
  }
  return key;
}

class EmptyPicker final : public Picker {
 public:
  const Member* Pick(const ClientCall& /*call*/, Usable /*usable*/) override { return nullptr; }
};

class HashPicker final : public Picker {
 public:
  // `members` are in the order of the ring's addresses.
  HashPicker(HashSettings settings, JavaArguments arguments, std::vector<const Member*> members,
             std::shared_ptr<const HashRing> ring)
      : settings_(std::move(settings)),
        arguments_(std::move(arguments)),
        members_(std::move(members)),
        ring_(std::move(ring)) {}

  const Member* Pick(const ClientCall& call, Usable usable) override {
    const std::optional<std::string_view> given = call.attachments().Get("hash.key");
    if (!given && settings_.field.empty()) return Find(JavaPosition(call), usable);

    // Java's ring ignores weights. A hash key that only Tandem has may skip a drained provider.
    const uint32_t position =
        given ? HashRing::PositionOf(*given)
              : HashRing::PositionOf(KeyOf(internal::PeekRequest(call), settings_.field));
    const Member* found = Find(position, [&](const Member& member) {
      return member.Weight(call.method()) > 0 && usable(member);
    });
    return found != nullptr ? found : Find(position, usable);
  }

 private:
  uint32_t JavaPosition(const ClientCall& call) const {
    // Java's argument is then an observer, whose text differs with each call.
    if (call.method().client_streaming()) return std::random_device()();
    std::string key;
    for (const size_t index : settings_.arguments) key += arguments_.Text(call, index).value_or("");
    return HashRing::PositionOf(key);
  }

  const Member* Find(uint32_t position, Usable usable) const {
    const std::optional<size_t> found =
        ring_->Find(position, [&](size_t index) { return usable(*members_[index]); });
    return found ? members_[*found] : nullptr;
  }

  const HashSettings settings_;
  const JavaArguments arguments_;
  const std::vector<const Member*> members_;
  const std::shared_ptr<const HashRing> ring_;
};

class ConsistentHash final : public LoadBalance {
 public:
  absl::StatusOr<std::unique_ptr<Picker>> NewPicker(
      const Url& url, const MethodDescriptor& method,
      std::span<const Member* const> members) override {
    ParameterReader reader(url, method.name());
    HashSettings settings = HashSettings::Read(reader);
    TANDEM_RETURN_IF_ERROR(reader.status());
    TANDEM_ASSIGN_OR_RETURN(settings.field, FindField(method, reader.Text("hash.field")));
    if (members.empty()) return std::make_unique<EmptyPicker>();
    TANDEM_ASSIGN_OR_RETURN(JavaArguments arguments, JavaArguments::Of(*method.service()));

    std::vector<std::pair<std::string, size_t>> order;
    order.reserve(members.size());
    for (const Member* member : members) order.emplace_back(member->url().Address(), order.size());
    std::ranges::sort(order);
    std::vector<std::string> addresses;
    std::vector<const Member*> sorted;
    for (auto& [address, index] : order) {
      addresses.push_back(std::move(address));
      sorted.push_back(members[index]);
    }
    auto ring = rings_.Get(std::move(addresses), settings.nodes);
    return std::make_unique<HashPicker>(std::move(settings), std::move(arguments),
                                        std::move(sorted), std::move(ring));
  }

 private:
  HashRingCache rings_;
};

}  // namespace

std::shared_ptr<LoadBalance> MakeConsistentHash() { return std::make_shared<ConsistentHash>(); }

bool IsValidHashSetting(std::string_view key, std::string_view value) {
  const Url url = Url().Set(key, value);
  ParameterReader reader(url);
  HashSettings::Read(reader);
  return reader.status().ok();
}

}  // namespace tandem
