#include <memory>
#include <string>
#include <vector>

#include "protocol/java/attachments.h"
#include "protocol/java/jsonb.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/serialization/common.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"

namespace tandem {
namespace {

using java::Kind;
using java::Value;

absl::Status NoMessages() {
  return absl::InvalidArgumentError(
      "fastjson2 carries plain Java objects, not protobuf messages; use serialization=hessian2");
}

class Fastjson2Writer final : public ObjectWriter, public java::ItemWriter, public Recycled {
 public:
  explicit Fastjson2Writer(std::string& body) : body_(body) {}

  java::ItemWriter* AsJava() override { return this; }
  absl::Status Write(absl::FunctionRef<void(java::Encoder&)> write) override {
    return java::EncodeJsonb(body_, write);
  }

  void WriteNull() override { WriteScalar({}); }
  void WriteInt(int32_t value) override { WriteScalar(Value::Of(Kind::kInt, value)); }
  void WriteString(std::string_view text) override { WriteScalar(Value::Text(text)); }
  absl::Status WriteMessage(const google::protobuf::Message& /*message*/,
                            std::string_view /*java_class*/) override {
    return NoMessages();
  }
  void WriteAttachments(const Attachments& attachments) override {
    java::WriteAttachments(attachments, *this);
  }
  void WriteException(const JavaException& exception) override {
    java::WriteException(exception, *this);
  }

 private:
  void WriteScalar(Value value) {
    Write([&](java::Encoder& out) { out.Scalar(value); }).IgnoreError();
  }

  std::string& body_;
};

class Fastjson2Reader final : public ObjectReader, public java::ItemReader, public Recycled {
 public:
  explicit Fastjson2Reader(std::string_view body) : size_(body.size()), rest_(body) {
    constexpr size_t kMostGrowthOfText = 2;
    envelope_.LimitMemory(java::kMostAttachmentMemory + (kMostGrowthOfText * size_));
  }

  java::ItemReader* AsJava() override { return this; }
  Value Read() override { return Read(objects_); }
  java::Graph& graph() override { return objects_; }

  absl::StatusOr<int32_t> ReadInt() override {
    const Value value = Read(envelope_);
    if (!value.is_integer() || value.kind == Kind::kLong) envelope_.Unexpected("an int", value);
    TANDEM_RETURN_IF_ERROR(envelope_.status());
    return static_cast<int32_t>(value.integer);
  }

  absl::StatusOr<std::string_view> ReadString() override {
    const Value value = Read(envelope_);
    if (value.kind != Kind::kString && !value.is_null()) envelope_.Unexpected("a string", value);
    TANDEM_RETURN_IF_ERROR(envelope_.status());
    return value.is_null() ? std::string_view() : value.text();
  }

  absl::Status ReadMessage(google::protobuf::Message& /*message*/) override { return NoMessages(); }

  absl::Status ReadAttachments(
      absl::FunctionRef<void(std::string_view key, std::string_view value)> each) override {
    const Value map = Read(envelope_);
    if (map.kind != Kind::kMap) {
      if (!map.is_null()) envelope_.Unexpected("a map", map);
      return envelope_.status();
    }
    const std::span<const Value> items = map.container->items;
    if (items.size() > 2 * kMaxAttachmentsInBody) return TooManyAttachments();
    for (size_t i = 0; i < items.size(); i += 2) {
      if (items[i].is_text()) java::ReadAttachment(items[i].text(), items[i + 1], envelope_, each);
    }
    return envelope_.status();
  }

  absl::StatusOr<std::vector<JavaException>> ReadException() override {
    return ReadExceptionChain(*this);
  }

  absl::Status Skip() override {
    java::TakeJsonbItem(rest_, envelope_);
    return envelope_.status();
  }

  size_t position() const override { return size_ - rest_.size(); }

 private:
  Value Read(java::Graph& graph) {
    return java::DecodeJsonb(java::TakeJsonbItem(rest_, graph), graph);
  }

  const size_t size_;
  std::string_view rest_;
  java::Graph envelope_;  // what is read before the caller is known
  java::Graph objects_;
};

}  // namespace

std::shared_ptr<Serialization> MakeFastjson2Serialization() {
  return std::make_shared<SerializationOf<23, Fastjson2Writer, Fastjson2Reader>>();
}

}  // namespace tandem
