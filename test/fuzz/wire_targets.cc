#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/match.h"
#include "google/protobuf/wrappers.pb.h"
#include "protocol/dubbo/body.h"
#include "protocol/dubbo/frame.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "protocol/serialization/builtin_serializations.h"
#include "protocol/triple/framing.h"
#include "protocol/triple/http1_parser.h"
#include "protocol/triple/metadata.h"
#include "protocol/triple/request.h"
#include "protocol/triple/triple_protocol.h"
#include "remoting/transport/codec.h"
#include "spi/base/text.h"
#include "test/fuzz/specimen.pb.h"
#include "test/fuzz/targets.h"

namespace tandem::fuzz {
namespace {

namespace pb = google::protobuf;
using dubbo::FrameHeader;
using dubbo::ReplyStatus;
using hessian::Kind;
using Pieces = std::vector<std::string_view>;

// Small, so that inputs often pass it.
constexpr size_t kPayload = 200;

// Requires that `read` makes the same of `stream` whole, byte by byte and in uneven pieces.
auto ReadHoweverCut(std::string_view stream, const auto& read) {
  auto whole = read(Pieces{stream});
  for (const size_t longest : {1, 37}) {
    Pieces pieces;
    for (size_t at = 0; at < stream.size(); at += pieces.back().size()) {
      const size_t choice = static_cast<uint8_t>(stream[at]) + stream.size();
      pieces.push_back(stream.substr(at, 1 + (choice % longest)));
    }
    Require(read(pieces) == whole, "a stream reads the same however it is cut");
  }
  return whole;
}

pb::BytesValue Blob(const std::string& bytes) {
  pb::BytesValue blob;
  blob.set_value(bytes);
  return blob;
}

std::string Frame(const FrameHeader& header, std::string_view body) {
  std::string frame;
  FrameHeader::BeginFrame(frame, body.size());
  header.EndFrame(frame.append(body));
  return frame;
}

bool DubboFrames(std::string_view input) {
  const auto [frames, oversized, ends_well] = ReadHoweverCut(input, [](const Pieces& pieces) {
    dubbo::FrameReader reader;
    std::string again;
    std::vector<uint64_t> skipped;
    const auto keep = [&](const FrameHeader& header, std::optional<Buffer>&& body) {
      Require(body.has_value() == (header.body_size <= kPayload), "payload limits a body");
      if (!body) return skipped.push_back(header.id);
      const std::string frame = Frame(header, body->view());
      Require(dubbo::FrameReader().IsReply(frame, header.id) ==
                  (!header.is_request && !header.is_event),
              "a lone reply is known for one");
      again += frame;
    };
    const bool ok = std::ranges::all_of(
        pieces, [&](std::string_view piece) { return reader.Feed(piece, kPayload, keep).ok(); });
    return std::tuple(again, skipped, ok && reader.End().ok());
  });
  if (oversized.empty()) {
    Require(ends_well ? input == frames : input.starts_with(frames), "frames lose no byte");
  }
  return ends_well;
}

Inputs DubboFrameSeeds() {
  const std::string request = Frame({.is_request = true, .two_way = true, .id = 7}, "request");
  const std::string reply = Frame({.serialization = 2, .status = ReplyStatus::kOk, .id = 7}, "");
  return {request, reply + Frame({.is_event = true}, "N") + request,
          Frame({.id = 9}, std::string(kPayload + 1, 'x')) + reply};
}

// The first byte of a body's input chooses its serialization.
const Serialization& SerializationFor(char choice) {
  static const auto hessian2 = MakeHessian2Serialization();
  static const auto protobuf = MakeProtobufSerialization();
  return (choice & 1) == 0 ? *hessian2 : *protobuf;
}

std::string RequestBody(const Serialization& serialization, const dubbo::RequestPreamble& head,
                        const pb::Message& argument, const Attachments& attachments) {
  std::string body;
  const auto writer = serialization.NewWriter(body);
  head.Write(*writer);
  Require(writer->WriteMessage(argument, "f.Blob").ok(), "a message can be written");
  writer->WriteAttachments(attachments);
  return body;
}

// The request as we would send it, without the protocol's own attachments. Null if it is invalid.
std::optional<std::string> RewriteRequest(const Serialization& serialization,
                                          std::string_view body) {
  const auto worker = serialization.NewReader(body);
  const auto head = dubbo::RequestPreamble::Read(*worker);
  if (!head.ok()) return std::nullopt;
  const absl::StatusOr<int> count = dubbo::CountParameters(head->parameter_types);
  Require(std::cmp_less_equal(count.value_or(0), head->parameter_types.size()),
          "each parameter has a type");
  const bool announced = AtProtobufMessage(*worker);
  pb::BytesValue argument;
  if (!worker->ReadMessage(argument).ok()) return std::nullopt;
  Require(announced, "a message is told from a plain object");

  const auto router = serialization.NewReader(body);
  Require(dubbo::RequestPreamble::Read(*router).ok() && router->Skip().ok() &&
              router->position() == worker->position(),
          "skipping an argument ends where reading it does");
  Attachments attachments;
  const auto context = dubbo::RequestContext::Read(*router, &attachments);
  if (!context.ok()) return std::nullopt;
  return RequestBody(serialization, *head, argument, attachments);
}

bool DubboRequest(std::string_view input) {
  if (input.empty()) return false;
  const Serialization& serialization = SerializationFor(input[0]);
  const Serialization& other = SerializationFor(static_cast<char>(input[0] ^ 1));
  // What the thread remembers must not depend on the input before this one.
  RewriteRequest(other, RequestBody(other, {}, Blob(""), {}));
  const std::optional<std::string> ours = RewriteRequest(serialization, input.substr(1));
  if (ours) Require(RewriteRequest(serialization, *ours) == ours, "a request survives a trip");
  return ours.has_value();
}

Inputs DubboRequestSeeds() {
  const dubbo::RequestPreamble head{
      .service = "f.Lab", .method = "find", .parameter_types = "Lf/B;[J"};
  Inputs seeds;
  Attachments attachments;
  attachments.Set("path", "f.Lab");
  for (const char* key : {"timeout", "group", "Zoë 😀"}) {
    attachments.Set(key, "500");
    for (const char choice : {'0', '1'}) {
      seeds.push_back(choice + RequestBody(SerializationFor(choice), head, Blob(key), attachments));
    }
  }
  return seeds;
}

struct Reply {
  Reply(const Serialization& serialization, ReplyStatus status, std::string_view body) {
    const auto reader = serialization.NewReader(body);
    outcome = dubbo::ReadReply(status, *reader, nullptr, attachments, [&](bool present) {
      return present ? reader->ReadMessage(value) : absl::OkStatus();
    });
  }

  absl::Status outcome;
  pb::BytesValue value;
  Attachments attachments;
};

std::string ReplyBody(const Serialization& serialization, const absl::Status& outcome,
                      const pb::Message& value, const Attachments& attachments) {
  std::string body;
  const auto writer = serialization.NewWriter(body);
  const absl::Status written = dubbo::WriteResult(*writer, outcome, &attachments, [&] {
    if (outcome.ok()) return writer->WriteMessage(value, "f.Blob");
    writer->WriteException({"java.lang.RuntimeException", std::string(outcome.message())});
    return absl::OkStatus();
  });
  Require(written.ok(), "a reply can be written");
  return body;
}

// The second byte is the reply's status.
bool DubboReply(std::string_view input) {
  if (input.size() < 2) return false;
  const Serialization& serialization = SerializationFor(input[0]);
  const Reply reply(serialization, static_cast<ReplyStatus>(input[1]), input.substr(2));
  if (reply.outcome.ok()) {
    const Reply again(serialization, ReplyStatus::kOk,
                      ReplyBody(serialization, reply.outcome, reply.value, reply.attachments));
    Require(again.outcome.ok() && again.value.value() == reply.value.value() &&
                std::ranges::equal(again.attachments, reply.attachments),
            "a reply survives a trip");
  } else {
    const std::string frame =
        dubbo::ErrorFrame({.status = ReplyStatus::kServiceError}, serialization, reply.outcome);
    const Reply again(serialization, ReplyStatus::kServiceError, frame.substr(FrameHeader::kSize));
    Require(again.outcome.code() == reply.outcome.code() &&
                again.outcome.message() == reply.outcome.message(),
            "an error's code and text survive a trip");
  }
  return !absl::StartsWith(reply.outcome.message(), "cannot read the reply");
}

Inputs DubboReplySeeds() {
  const std::string ok(1, static_cast<char>(ReplyStatus::kOk));
  const std::string failed(1, static_cast<char>(ReplyStatus::kServiceError));
  const absl::Status error = absl::NotFoundError("no Zoë");
  Attachments attachments;
  attachments.Set("key", "value");
  Inputs seeds = {'0' + failed + std::string(4, '\0') + "\x4Cwhy",
                  '0' + ok + "\x90\x43\1E\x92\rdetailMessage\5cause`\1a`\1bQ\x90"};
  for (const char choice : {'0', '1'}) {
    const Serialization& serialization = SerializationFor(choice);
    seeds.push_back(choice + ok + ReplyBody(serialization, {}, Blob("value"), attachments));
    seeds.push_back(choice + ok + ReplyBody(serialization, error, Blob(""), attachments));
    seeds.push_back(choice + failed +
                    dubbo::ErrorFrame({}, serialization, error).substr(FrameHeader::kSize));
  }
  return seeds;
}

// A Hessian value, with references left as numbers.
struct Value {
  static Value Read(hessian::Reader& in) {
    Value value;
    value.kind = in.Peek();
    const auto read_items = [&](hessian::Reader::Container container) {
      value.text = container.type();
      while (in.Next(container)) {
        if (value.kind == Kind::kObject) value.fields.push_back(container.field());
        if (value.kind == Kind::kMap) value.items.push_back(Read(in));
        value.items.push_back(Read(in));
      }
    };
    switch (value.kind) {
      case Kind::kBool:
        value.number = in.ReadBool() ? 1 : 0;
        break;
      case Kind::kInt:
        value.number = in.ReadInt();
        break;
      case Kind::kLong:
        value.number = in.ReadLong();
        break;
      case Kind::kDouble:
        value.number = std::bit_cast<int64_t>(in.ReadDouble());
        break;
      case Kind::kDate:
        value.number = in.ReadDate();
        break;
      case Kind::kString:
        value.text = in.ReadString();
        Require(hessian::IsValidUtf8(value.text), "a string becomes UTF-8");
        break;
      case Kind::kBinary:
        for (const std::string_view chunk : in.ReadBinary()) value.text += chunk;
        break;
      case Kind::kList:
        read_items(in.OpenList());
        break;
      case Kind::kMap:
        read_items(in.OpenMap());
        break;
      case Kind::kObject:
        read_items(in.OpenObject());
        break;
      case Kind::kReference:
        value.number = static_cast<int64_t>(in.ReadReferenceNumber());
        break;
      default:
        in.Skip();
    }
    return value;
  }

  void Write(hessian::Writer& out) const {
    switch (kind) {
      case Kind::kBool:
        return out.WriteBool(number != 0);
      case Kind::kInt:
        return out.WriteInt(static_cast<int32_t>(number));
      case Kind::kLong:
        return out.WriteLong(number);
      case Kind::kDouble:
        return out.WriteDouble(std::bit_cast<double>(number));
      case Kind::kDate:
        return out.WriteDate(number);
      case Kind::kString:
        return out.WriteString(text);
      case Kind::kBinary:
        return out.WriteBinary(text);
      case Kind::kReference:
        return out.WriteReference(static_cast<int32_t>(number));
      case Kind::kList:
        out.BeginList(static_cast<int32_t>(items.size()), text);
        break;
      case Kind::kMap:
        out.BeginMap(text);
        break;
      case Kind::kObject:
        out.BeginObject(out.DefineClass(text, fields));
        break;
      default:
        return out.WriteNull();
    }
    for (const Value& item : items) item.Write(out);
    if (kind == Kind::kMap) out.End();
  }

  bool operator==(const Value&) const = default;

  Kind kind = Kind::kNull;
  int64_t number = 0;
  std::string text;  // or a container's type
  std::vector<std::string_view> fields;
  std::vector<Value> items;
};

bool Hessian(std::string_view input) {
  hessian::Reader in(input);
  const Value value = Value::Read(in);
  hessian::Reader skipper(input);
  skipper.Skip();
  Require(skipper.ok() == in.ok() && skipper.position() == in.position(),
          "skipping a value ends as reading it does");

  if (!in.ok()) return false;

  std::string body;
  hessian::Writer out(body);
  value.Write(out);
  hessian::Reader again(body);
  Require(Value::Read(again) == value && again.ok() && again.position() == body.size(),
          "a value survives a trip");
  return true;
}

bool GrpcFrames(std::string_view input) {
  const auto [messages, count, ends_well] = ReadHoweverCut(input, [](const Pieces& pieces) {
    triple::Deframer deframer;
    std::string whole;
    size_t taken = 0;
    const bool ok = std::ranges::all_of(pieces, [&](std::string_view piece) {
      const absl::Status fed = deframer.Feed(piece, kPayload);
      taken += deframer.whole_messages();
      whole += deframer.Take();
      return fed.ok();
    });
    return std::tuple(whole, taken, ok && !deframer.inside_message());
  });
  Require(ends_well ? input == messages : input.starts_with(messages), "messages lose no byte");

  std::string_view rest = messages;
  bool valid = ends_well;
  for (size_t i = 0; i < count; ++i) {
    pb::BytesValue message;
    const absl::StatusOr<bool> compressed = triple::DecodeMessage(rest, kPayload, message);
    valid = valid && compressed.ok();
    if (!compressed.ok()) continue;
    const absl::StatusOr<std::string> frame = triple::EncodeMessage(message, *compressed, kPayload);
    Require(frame.ok(), "payload limits a message after it is expanded");
    std::string_view ours = *frame;
    pb::BytesValue again;
    Require(triple::DecodeMessage(ours, kPayload, again).ok() && ours.empty() &&
                again.SerializeAsString() == message.SerializeAsString(),
            "a message survives a trip");
  }
  Require(rest.empty(), "the messages are counted right");
  return valid;
}

Inputs GrpcFrameSeeds() {
  const auto frame = [](size_t size, bool compress) {
    return triple::EncodeMessage(Blob(std::string(size, 'x')), compress, kPayload).value();
  };
  return {frame(3, false), frame(kPayload - 3, true), frame(0, false) + frame(9, true)};
}

absl::StatusOr<Attachments> AttachmentsIn(const triple::Headers& headers) {
  triple::AttachmentReader reader;
  for (const auto& [name, value] : headers) {
    if (reader.Admit(name, value)) reader.Add(name, value);
  }
  if (!reader.status().ok()) return reader.status();
  return reader.Take();
}

absl::Status ErrorIn(const triple::Headers& trailers) {
  const auto find = [&](std::string_view name) {
    const auto found = std::ranges::find(trailers, name, &triple::Headers::value_type::first);
    return found == trailers.end() ? std::string() : found->second;
  };
  return triple::ParseError(static_cast<int>(absl::StatusCode::kNotFound), find("grpc-message"),
                            find("grpc-status-details-bin"));
}

// Lines of "name=value".
bool GrpcMetadata(std::string_view input) {
  triple::Headers headers;
  while (!input.empty()) {
    std::string_view line = TakeUntil('\n', input);
    const std::string name = absl::AsciiStrToLower(AbslView(TakeUntil('=', line)));
    headers.emplace_back(name, line);
    if (const std::optional<absl::Duration> timeout = triple::ParseTimeout(line)) {
      Require(triple::ParseTimeout(triple::FormatTimeout(*timeout)) >=
                  std::min(*timeout, absl::Seconds(99'999'999)),
              "a timeout that is passed on gets no shorter");
    }
  }

  const absl::Status error = ErrorIn(headers);
  triple::Headers trailers;
  triple::AppendError(error, trailers);
  for (const auto& [name, value] : trailers) {
    Require(std::ranges::all_of(value, absl::ascii_isprint), "a trailer is printable");
  }
  // A long text is cut.
  if (error.message().size() < 1000)
    Require(ErrorIn(trailers) == error, "an error survives a trip");

  const absl::StatusOr<Attachments> attachments = AttachmentsIn(headers);
  triple::Headers ours;
  if (!attachments.ok() || !triple::AppendAttachments(*attachments, ours).ok()) return false;
  const absl::StatusOr<Attachments> again = AttachmentsIn(ours);
  Require(again.ok() && std::ranges::equal(*again, *attachments), "attachments survive a trip");
  return true;
}

Inputs GrpcMetadataSeeds() {
  absl::Status error = absl::NotFoundError(" no Zoë, 100% +");
  error.SetPayload("type.googleapis.com/f.Leaf", absl::Cord("\1\2"));
  triple::Headers headers;
  triple::AppendError(error, headers);
  std::string trailers;
  for (const auto& [name, value] : headers) trailers += Cat(name, "=", value, "\n");
  return {trailers, ":path=/f.Lab/Find\ngrpc-timeout=500m\nkey=a\nkey=b\nkey-bin=AAH/,AA",
          "userid=7\ntri-header-convert=%7B%22userid%22:\"userId\"}", "user=1\nuser.java-bin=kQ"};
}

// Empty while that is open.
std::string_view SessionFor(std::string_view first_bytes) {
  const std::unique_ptr<Codec> codec = triple::ChooseCodec(first_bytes, nullptr);
  const Codec* const chosen = codec.get();
  return chosen == nullptr ? "" : typeid(*chosen).name();
}

bool ProtocolDetection(std::string_view input) {
  const std::string_view session = SessionFor(input);
  for (size_t size = 0; size <= std::min<size_t>(input.size(), 8); ++size) {
    const std::string_view early = SessionFor(input.substr(0, size));
    Require(early.empty() ? size < 4 : early == session, "four bytes decide, however they are cut");
  }
  return !session.empty();
}

Inputs Http1Seeds() {
  return {"GET http://host/f.Lab/Find?a=1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
          "POST /f.Lab/Find HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n"
          "Expect: 100-continue\r\ntri-service-timeout: 50\r\nKey: a\r\n\r\n{}"
          "HEAD / HTTP/1.1\r\n\r\n",
          "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;a=b\r\n[\r\n1\r\n]\r\n0\r\n"
          "Trailer: x\r\n\r\nGET / HTTP/1.1\r\n\r\n"};
}

// How soon a fault is noticed does depend on the cuts, so only whole requests are compared.
bool Http1(std::string_view input) {
  const Inputs requests = ReadHoweverCut(input, [](const Pieces& pieces) {
    using Step = triple::Http1Parser::Step;
    Inputs whole;
    triple::Http1Request request;
    triple::RequestHead head;
    const auto add = [&](std::string_view name, std::string_view value) { head.Add(name, value); };
    std::optional<triple::Http1Parser> parser(std::in_place, request, kPayload, add);
    std::string unparsed;
    for (const std::string_view piece : pieces) {
      std::string_view bytes = unparsed.append(piece);
      for (Step step; (step = parser->Parse(bytes)) != Step::kNeedsMore;) {
        Require(request.body.size() <= kPayload, "payload limits a body");
        if (step == Step::kBroken) return whole;
        if (step == Step::kHead) continue;
        whole.push_back(Cat(request.keep_alive ? "more " : "last ", request.body));
        for (const auto& [key, value] : head.TakeAttachments()) {
          whole.back() += Cat("\n", key, ": ", value);
        }
        request = {};
        head = {};
        parser.emplace(request, kPayload, add);
      }
      unparsed.erase(0, unparsed.size() - bytes.size());
    }
    return whole;
  });
  return !requests.empty();
}

}  // namespace

std::vector<Target> WireTargets() {
  return {
      {"dubbo-frames", DubboFrames, DubboFrameSeeds},
      {"dubbo-request", DubboRequest, DubboRequestSeeds},
      {"dubbo-reply", DubboReply, DubboReplySeeds},
      {"hessian", Hessian, HessianSeeds},
      {"grpc-frames", GrpcFrames, GrpcFrameSeeds},
      {"grpc-metadata", GrpcMetadata, GrpcMetadataSeeds},
      {"detection", ProtocolDetection, [] { return Inputs{"PRI * HTTP/2.0\r\n", "PUT /", "GET"}; }},
      {"http1", Http1, Http1Seeds},
  };
}

}  // namespace tandem::fuzz
