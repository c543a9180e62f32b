#include "framework/cluster/consistent_hash.h"

#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::MethodDescriptor;
using FieldPath = std::vector<const FieldDescriptor*>;

// FNV-1a.
uint64_t Hash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return Mix(hash);
}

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
    (void)message->SerializePartialToCodedStream(&coded);
  }
  return key;
}

// Rendezvous hashing: each member draws a lot from the key and its own address, and the highest
// wins. It needs no ring, and a member that comes or goes moves only its own keys.
class HashPicker final : public Picker {
 public:
  HashPicker(const MethodDescriptor& method, std::span<const Member* const> members, FieldPath path)
      : path_(std::move(path)) {
    for (const Member* member : members) {
      entrants_.push_back({member, Hash(member->url().Address()), member->Weight(method)});
      equal_ = equal_ && entrants_.back().weight == entrants_.front().weight;
    }
  }

  const Member* Pick(const ClientCall& call, Usable usable) override {
    const std::optional<std::string_view> given = call.attachments().Get("hash.key");
    const uint64_t key = given ? Hash(*given) : Hash(KeyOf(call.request(), path_));
    const Member* best = nullptr;
    double best_lot = -1;
    for (const Entrant& entrant : entrants_) {
      const double chance = (static_cast<double>(Mix(key ^ entrant.hash) >> 12) + 0.5) * 0x1p-52;
      const double lot = equal_ ? chance : entrant.weight / -std::log(chance);
      if (lot <= best_lot || !usable(*entrant.member)) continue;
      best = entrant.member;
      best_lot = lot;
    }
    return best;
  }

 private:
  struct Entrant {
    const Member* member;
    uint64_t hash;
    int weight;
  };

  const FieldPath path_;
  std::vector<Entrant> entrants_;
  bool equal_ = true;
};

class ConsistentHash final : public LoadBalance {
 public:
  absl::StatusOr<std::unique_ptr<Picker>> NewPicker(
      const Url& url, const MethodDescriptor& method,
      std::span<const Member* const> members) override {
    TANDEM_ASSIGN_OR_RETURN(FieldPath path,
                            FindField(method, url.Get("hash.field", method.name()).value_or("")));
    return std::make_unique<HashPicker>(method, members, std::move(path));
  }
};

}  // namespace

std::shared_ptr<LoadBalance> MakeConsistentHash() { return std::make_shared<ConsistentHash>(); }

}  // namespace tandem
