#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/attachments.h"
#include "protocol/java/hessian_codec.h"
#include "protocol/message/outgoing_message.h"
#include "protocol/message/parse.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/serialization/common.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::Message;
using hessian::Kind;
using Container = hessian::Reader::Container;

// What protobuf-java puts in the place of a message that Java is asked to serialize.
constexpr std::string_view kEnvelopeClass =
    "com.google.protobuf.GeneratedMessageLite$SerializedForm";
constexpr std::string_view kBytesField = "asBytes";

struct KnownClasses {
  hessian::KnownClass envelope{kEnvelopeClass, {kBytesField, "messageClassName", "messageClass"}};
  hessian::KnownClass java_class{"java.lang.Class", {"name"}};
};

// Never destroyed, since calls may go on while the process exits.
const KnownClasses& Known() {
  static const KnownClasses& known = *new KnownClasses;
  return known;
}

// Lets protobuf write a binary of a known size straight into the body, chunk by chunk.
class ChunkOutput final : public google::protobuf::io::ZeroCopyOutputStream {
 public:
  ChunkOutput(hessian::Writer& writer, size_t size) : writer_(writer), size_(size) {}

  bool Next(void** data, int* size) override {
    if (written_ == size_) return false;
    chunk_ = returned_ > 0 ? chunk_.last(std::exchange(returned_, 0))
                           : writer_.AppendBinaryChunk(size_ - written_);
    written_ += chunk_.size();
    *data = chunk_.data();
    *size = static_cast<int>(chunk_.size());
    return true;
  }
  // Protobuf does this before and after a Cord. The chunk's header has promised those bytes.
  void BackUp(int count) override {
    written_ -= static_cast<size_t>(count);
    returned_ += static_cast<size_t>(count);
  }
  int64_t ByteCount() const override { return static_cast<int64_t>(written_); }

 private:
  hessian::Writer& writer_;
  size_t size_;
  size_t written_ = 0;
  std::span<char> chunk_;  // what Next() gave last
  size_t returned_ = 0;    // from its end
};

void EndEnvelope(hessian::Writer& out, std::string_view java_class) {
  out.WriteString(java_class);
  // Without the class itself, Java would look for it in protobuf-java's class loader.
  out.BeginObject(out.DefineClass(Known().java_class));
  out.WriteString(java_class);
}

class Hessian2Writer final : public ObjectWriter, public Recycled {
 public:
  explicit Hessian2Writer(std::string& body) : body_(body), writer_(body) {}

  java::ItemWriter* AsJava() override { return objects_ ? &*objects_ : &objects_.emplace(writer_); }

  void WriteNull() override { writer_.WriteNull(); }
  void WriteInt(int32_t value) override { writer_.WriteInt(value); }
  void WriteString(std::string_view text) override { writer_.WriteString(text); }

  absl::Status WriteMessage(const Message& message, std::string_view java_class) override {
    TANDEM_RETURN_IF_ERROR(BeginEnvelope(message));
    EndEnvelope(writer_, java_class);
    return absl::OkStatus();
  }

  absl::Status WriteOutgoing(const internal::OutgoingMessage& message,
                             const internal::MessageClass& java_class) override {
    TANDEM_RETURN_IF_ERROR(BeginEnvelope(message));
    writer_.classes() == 1 ? writer_.AppendObjects(java_class.envelope_end(), 1)
                           : EndEnvelope(writer_, java_class.name());
    return absl::OkStatus();
  }

  void WriteAttachments(const Attachments& attachments) override {
    if (std::ranges::any_of(attachments, java::IsCompanion)) {
      return java::WriteAttachments(attachments, *AsJava());
    }
    writer_.BeginMap();
    for (const auto& [key, value] : attachments) {
      writer_.WriteString(key);
      writer_.WriteString(value);
    }
    writer_.End();
  }

  void WriteRequestAttachments(const internal::ConstantAttachments& constant,
                               std::span<const AttachmentView> more) override {
    if (std::ranges::any_of(more, java::IsCompanion)) [[unlikely]] {
      return ObjectWriter::WriteRequestAttachments(constant, more);
    }
    body_.append(constant.encoded.data(), constant.encoded.size() - 1);  // without the map's end
    for (const auto& [key, value] : more) {
      writer_.WriteString(key);
      writer_.WriteString(value);
    }
    writer_.End();
  }

  void WriteException(const JavaException& exception) override {
    java::WriteException(exception, *AsJava());
  }

 private:
  absl::Status BeginEnvelope(const internal::OutgoingMessage& message) {
    TANDEM_ASSIGN_OR_RETURN(const size_t size, message.Measure());
    MakeRoomFor(size);
    writer_.BeginObject(writer_.DefineClass(Known().envelope));
    WriteBytes(message, size);
    return absl::OkStatus();
  }

  // Leaves slack for the envelope and the usual attachments, so that they do not move the message.
  void MakeRoomFor(size_t message_size) {
    constexpr size_t kSlack = 512;
    const size_t needed = body_.size() + message_size;
    if (needed <= body_.capacity()) return;
    const size_t chunk_headers = 3 * (message_size / hessian::Writer::kMaxBinaryChunk);
    body_.reserve(needed + chunk_headers + kSlack);
  }

  void WriteBytes(const internal::OutgoingMessage& message, size_t size) {
    if (size <= hessian::Writer::kMaxBinaryChunk) {
      message.WriteTo(writer_.AppendBinaryChunk(size).data());
    } else {
      ChunkOutput chunks(writer_, size);
      google::protobuf::io::CodedOutputStream output(&chunks);
      message.WriteTo(output);
    }
  }

  std::string& body_;
  hessian::Writer writer_;
  std::optional<java::HessianEncoder> objects_;
};

class Hessian2Reader final : public ObjectReader, public Recycled {
 public:
  explicit Hessian2Reader(std::string_view body) : reader_(body) {}

  java::ItemReader* AsJava() override {
    if (objects_ == nullptr) objects_ = std::make_unique<Objects>(reader_);
    return &objects_->decoder;
  }

  bool AtEnvelope() {
    if (reader_.Peek() != Kind::kObject) return false;
    const hessian::Reader::Mark start = reader_.mark();
    const bool found = reader_.OpenObject().type() == kEnvelopeClass;
    reader_.Rewind(start);
    return found;
  }

  absl::StatusOr<int32_t> ReadInt() override { return Checked(reader_.ReadInt()); }

  absl::StatusOr<std::string_view> ReadString() override {
    return Checked(SkipNull() ? std::string_view() : reader_.ReadString());
  }

  absl::Status ReadMessage(Message& message) override {
    if (!reader_.TakeObjectOf(Known().envelope)) return ReadUnusualEnvelope(message);
    const hessian::Reader::Chunks bytes = reader_.ReadBinary();
    reader_.Skip();
    reader_.TakeObjectOf(Known().java_class);  // If so, what is left of it is one string.
    reader_.Skip();
    if (!reader_.ok()) return reader_.status();
    return ParseMessage({bytes.data(), bytes.size()}, message);
  }

  absl::Status ReadAttachments(
      absl::FunctionRef<void(std::string_view key, std::string_view value)> each) override {
    if (SkipNull()) return absl::OkStatus();
    size_t count = 0;
    Container map = reader_.OpenMap();
    reader_.TakeAsciiEntries([&](std::string_view key, std::string_view value) {
      each(key, value);
      return ++count <= kMaxAttachmentsInBody;
    });
    while (reader_.Next(map)) {
      if (++count > kMaxAttachmentsInBody) return TooManyAttachments();
      if (reader_.Peek() != Kind::kString) {
        reader_.Skip();
        reader_.Skip();
      } else if (const std::string_view key = reader_.ReadString();
                 reader_.Peek() == Kind::kString) {
        const std::string_view value = reader_.ReadString();
        if (reader_.ok()) each(key, value);
      } else {
        TANDEM_RETURN_IF_ERROR(ReadObjectAttachment(key, each));
      }
    }
    return reader_.status();
  }

  absl::StatusOr<std::vector<JavaException>> ReadException() override {
    return ReadExceptionChain(*AsJava());
  }

  absl::Status Skip() override {
    reader_.Skip();
    return reader_.status();
  }

  size_t position() const override { return reader_.position(); }

 private:
  struct Objects : Recycled {
    explicit Objects(hessian::Reader& reader) : decoder(reader, graph) {}

    java::Graph graph;
    java::HessianDecoder decoder;
  };

  template <class T>
  absl::StatusOr<T> Checked(T value) const {
    if (!reader_.ok()) return reader_.status();
    return value;
  }

  // Other releases of protobuf-java have other fields, or another order.
  absl::Status ReadUnusualEnvelope(Message& message) {
    if (const Kind kind = reader_.Peek(); kind != Kind::kObject) {
      return NotAMessage(message, NameOf(kind));
    }
    Container envelope = reader_.OpenObject();
    if (envelope.type() != kEnvelopeClass) {
      return NotAMessage(message, Cat("an object of class ", Quote(envelope.type())));
    }
    std::optional<hessian::Reader::Chunks> bytes;
    while (reader_.Next(envelope)) {
      if (envelope.field() == kBytesField) {
        bytes = reader_.ReadBinary();
      } else {
        reader_.Skip();
      }
    }
    if (!bytes || !reader_.ok()) return NotAMessage(message, "an envelope without asBytes");
    return ParseMessage({bytes->data(), bytes->size()}, message);
  }

  bool SkipNull() {
    if (reader_.Peek() != Kind::kNull) return false;
    reader_.Skip();
    return true;
  }

  // An earlier failure of the reader takes precedence.
  absl::Status NotAMessage(const Message& message, std::string_view found) {
    reader_.Fail(
        Cat("expected the protobuf message ", message.GetTypeName(), " but found ", found));
    return reader_.status();
  }

  // These are read before the caller is known, so they have a graph with a limit of its own.
  absl::Status ReadObjectAttachment(
      std::string_view key, absl::FunctionRef<void(std::string_view, std::string_view)> each) {
    if (attached_ == nullptr) {
      attached_ = std::make_unique<Objects>(reader_);
      attached_->graph.LimitMemory(java::kMostAttachmentMemory);
    }
    java::ReadAttachment(key, attached_->decoder.Read(), attached_->graph, each);
    return attached_->graph.status();
  }

  hessian::Reader reader_;
  std::unique_ptr<Objects> objects_;
  std::unique_ptr<Objects> attached_;
};

}  // namespace

internal::MessageClass::MessageClass(std::string name) : name_(std::move(name)) {
  hessian::Writer out(envelope_end_);
  out.DefineClass(Known().envelope);
  envelope_end_.clear();
  EndEnvelope(out, name_);
}

bool AtProtobufMessage(ObjectReader& reader) {
  auto* const hessian = dynamic_cast<Hessian2Reader*>(&reader);
  return hessian != nullptr ? hessian->AtEnvelope() : reader.AsJava() == nullptr;
}

std::shared_ptr<Serialization> MakeHessian2Serialization() {
  return std::make_shared<SerializationOf<2, Hessian2Writer, Hessian2Reader>>();
}

}  // namespace tandem
