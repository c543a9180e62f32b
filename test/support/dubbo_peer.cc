#include "test/support/dubbo_peer.h"

#include <memory>
#include <stdexcept>

#include "protocol/serialization/builtin_serializations.h"

namespace tandem::test {
namespace {

constexpr std::string_view kMagic = "\xDA\xBB";
constexpr std::string_view kNoteClass = "org.tandem.test.Note";
constexpr int kStatusOk = 20;
constexpr int kValue = 1;
constexpr int kValueAndAttachments = 4;

const Serialization& Hessian2() {
  static const std::shared_ptr<Serialization> kHessian2 = MakeHessian2Serialization();
  return *kHessian2;
}

void Expect(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

std::string NextString(ObjectReader& reader) {
  const absl::StatusOr<std::string_view> text = reader.ReadString();
  Expect(text.status());
  return std::string(*text);
}

std::string BigEndian(uint64_t value, int size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

uint64_t NumberIn(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

}  // namespace

std::string Frame::Header(uint32_t length) const {
  return std::string(kMagic) + BigEndian(flags, 1) + BigEndian(status, 1) + BigEndian(id, 8) +
         BigEndian(length, 4);
}

Frame CallFrame(uint64_t id, const RawCall& call) {
  Frame frame{.flags = Frame::kCall, .id = id};
  const auto writer = Hessian2().NewWriter(frame.body);
  for (const std::string* part : {&call.protocol_version, &call.service, &call.version,
                                  &call.method, &call.parameter_types}) {
    writer->WriteString(*part);
  }
  Expect(writer->WriteMessage(call.note, kNoteClass));
  writer->WriteAttachments(call.attachments);
  return frame;
}

Frame ReplyFrame(uint64_t id, const Note& note) {
  Frame frame{.flags = Frame::kReply, .status = kStatusOk, .id = id};
  const auto writer = Hessian2().NewWriter(frame.body);
  writer->WriteInt(kValue);
  Expect(writer->WriteMessage(note, kNoteClass));
  return frame;
}

Frame FailureFrame(uint64_t id, int status, std::string_view text) {
  Frame frame{.flags = Frame::kReply, .status = status, .id = id};
  Hessian2().NewWriter(frame.body)->WriteString(text);
  return frame;
}

Frame ReadOnlyFrame() { return {.flags = Frame::kOneWayEvent, .body = "\x01R"}; }

RawCall CallIn(const Frame& request) {
  RawCall call;
  const auto reader = Hessian2().NewReader(request.body);
  for (std::string* part : {&call.protocol_version, &call.service, &call.version, &call.method,
                            &call.parameter_types}) {
    *part = NextString(*reader);
  }
  Expect(call.method == "$echo" ? reader->Skip() : reader->ReadMessage(call.note));
  Expect(reader->ReadAttachments(
      [&](std::string_view key, std::string_view value) { call.attachments.Set(key, value); }));
  return call;
}

Note NoteIn(const Frame& reply) {
  if (reply.status != kStatusOk) throw std::runtime_error("the call failed: " + TextIn(reply));
  const auto reader = Hessian2().NewReader(reply.body);
  const int kind = reader->ReadInt().value_or(0);
  if (kind != kValue && kind != kValueAndAttachments) throw std::runtime_error("no value came");
  Note note;
  Expect(reader->ReadMessage(note));
  return note;
}

std::string TextIn(const Frame& failure) { return NextString(*Hessian2().NewReader(failure.body)); }

Frame DubboPeer::Receive() const {
  if (Read(2) != kMagic) throw std::runtime_error("a frame lacks the magic");
  Frame frame;
  frame.flags = static_cast<int>(NumberIn(Read(1)));
  frame.status = static_cast<int>(NumberIn(Read(1)));
  frame.id = NumberIn(Read(8));
  frame.body = Read(NumberIn(Read(4)));
  return frame;
}

void DubboPeer::Sync() const {
  constexpr uint64_t kId = 0x0102030405060708;
  const Frame wanted{.flags = Frame::kHeartbeatReply, .status = kStatusOk, .id = kId, .body = "N"};
  if (Ask({.flags = Frame::kHeartbeat, .id = kId, .body = "N"}) != wanted) {
    throw std::runtime_error("another frame came instead of the heartbeat's reply");
  }
}

}  // namespace tandem::test
