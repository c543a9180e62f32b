#include "protocol/dubbo/body.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "protocol/java/attachments.h"
#include "protocol/java/exceptions.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::dubbo {
namespace {

// The int that a reply with status kOk starts with.
enum ResultFlag : uint8_t { kException = 0, kValue = 1, kNull = 2, kWithAttachments = 3 };

// The reply attachment that carries an error's code from one Tandem peer to another.
constexpr std::string_view kCodeKey = "tandem.code";

// How Java begins an error that names neither the service nor the fault.
constexpr std::string_view kJavaCannotDecode = "Fail to decode request";

absl::StatusCode CodeOf(ReplyStatus status) {
  switch (status) {
    case ReplyStatus::kTooLarge:
    case ReplyStatus::kPoolExhausted:
      return absl::StatusCode::kResourceExhausted;
    case ReplyStatus::kClientTimeout:
    case ReplyStatus::kServerTimeout:
      return absl::StatusCode::kDeadlineExceeded;
    case ReplyStatus::kChannelInactive:
      return absl::StatusCode::kUnavailable;
    case ReplyStatus::kBadRequest:
      return absl::StatusCode::kInvalidArgument;
    case ReplyStatus::kServiceNotFound:
      return absl::StatusCode::kUnimplemented;
    default:
      return absl::StatusCode::kInternal;
  }
}

// Reads attachments, handing each to `own` and, unless that takes it, on to `others`.
absl::Status ReadAttachments(ObjectReader& reader, Attachments* others, const auto& own) {
  size_t count = 0;
  bool own_last = false;  // A companion follows its attachment, and goes where that does.
  TANDEM_RETURN_IF_ERROR(reader.ReadAttachments([&](std::string_view key, std::string_view value) {
    if (own_last && key.ends_with(java::kCompanionSuffix)) return;
    own_last = own(key, value);
    if (own_last || ++count > Attachments::kMaxEntries) return;
    if (others != nullptr) others->Set(key, value);
  }));
  if (count <= Attachments::kMaxEntries) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Cat(count, " attachments are more than the limit of ", Attachments::kMaxEntries));
}

// A user's attachment of such a name is left out, so that it cannot redirect a call.
bool IsProtocols(std::string_view key) {
  return key == "path" || key == "interface" || key == "group" || key == "version" ||
         key == "remote.application" || key == "timeout";
}

// The outcome of a call whose reply has a status other than kOk, and `text` if it could be read.
absl::Status FailureOf(ReplyStatus status, std::optional<std::string_view> text) {
  if (!text) {
    return {CodeOf(status), Cat("the provider answered with status ", static_cast<int>(status))};
  }
  if (status == ReplyStatus::kBadRequest && text->starts_with(kJavaCannotDecode)) {
    return {CodeOf(status),
            Cat(*text,
                "; Java also says this of a service or method that it lacks, so check interface=, "
                "version=, serialization= and the method's Java signature")};
  }
  return {CodeOf(status), AbslView(*text)};
}

absl::Status ReadFailure(ReplyStatus status, ObjectReader& reader) {
  const absl::StatusOr<std::string_view> text = reader.ReadString();
  if (!text.ok()) return FailureOf(status, std::nullopt);
  const std::optional<absl::StatusCode> code = java::ErrorCode(reader.ReadInt().value_or(0));
  return code ? absl::Status(*code, AbslView(*text)) : FailureOf(status, *text);
}

}  // namespace

absl::StatusOr<RequestPreamble> RequestPreamble::Read(ObjectReader& reader) {
  RequestPreamble head;
  for (std::string_view* part : {&head.protocol_version, &head.service, &head.version, &head.method,
                                 &head.parameter_types}) {
    TANDEM_ASSIGN_OR_RETURN(*part, reader.ReadString());
  }
  head.version = ServiceKey::NormalVersion(head.version);
  return head;
}

void RequestPreamble::Write(ObjectWriter& writer) const {
  for (const std::string_view part :
       {protocol_version, service, version.empty() ? "0.0.0" : version, method, parameter_types}) {
    writer.WriteString(part);
  }
}

bool RequestPreamble::TakesReplyAttachments() const {
  constexpr std::string_view kSeries = "2.0.";
  int patch = 0;
  return protocol_version == "2.0.2" ||
         (protocol_version.starts_with(kSeries) &&
          absl::SimpleAtoi(AbslView(protocol_version.substr(kSeries.size())), &patch) &&
          patch >= 2 && patch <= 99);
}

absl::StatusOr<int> CountParameters(std::string_view types) {
  int count = 0;
  for (size_t i = 0; i < types.size(); ++i, ++count) {
    i = types.find_first_not_of('[', i);
    if (i < types.size() && types[i] == 'L') i = types.find(';', i);
    if (i == std::string_view::npos) {
      return absl::InvalidArgumentError(Cat(Quote(types), " is not a list of parameter types"));
    }
  }
  return count;
}

absl::StatusOr<RequestContext> RequestContext::Read(ObjectReader& reader, Attachments* others) {
  RequestContext context;
  TANDEM_RETURN_IF_ERROR(ReadAttachments(reader, others, [&](auto key, std::string_view value) {
    if (key == "path") {
      context.path = value;
    } else if (key == "group") {
      context.group = value;
    } else if (key == "remote.application") {
      context.application = value;
    } else if (key == "generic") {
      context.generic = value;
    } else if (key == "timeout" || key == "_TO") {
      int64_t ms = 0;
      const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), ms);
      if (end == value.data() + value.size() && ms > 0) {
        (key == "_TO" ? context.countdown_ms : context.timeout_ms) = ms;
      }
    } else {
      return key == "interface" || key == "version" || key == "dubbo";
    }
    return true;
  }));
  return context;
}

RequestAttachments::RequestAttachments(const Serialization& serialization, const ServiceKey& key,
                                       std::string_view application, bool generic)
    : generic_(generic) {
  const ObjectWriter::AttachmentView all[] = {
      {"generic", generic ? "true" : ""}, {"path", key.path},
      {"interface", key.interface},       {"group", key.group},
      {"version", key.version},           {"remote.application", application}};
  for (const auto& [name, value] : all) {
    if (!value.empty()) constant_.entries.Set(name, value);
  }
  serialization.NewWriter(constant_.encoded)->WriteAttachments(constant_.entries);
}

void RequestAttachments::Write(ObjectWriter& writer, const Attachments& users,
                               const PendingCall& call) const {
  absl::InlinedVector<ObjectWriter::AttachmentView, 8> more;
  for (const auto& [key, value] : users) {
    if (!IsProtocols(key) && !(generic_ && key == "generic")) more.emplace_back(key, value);
  }
  std::array<char, 10> digits;
  // 0 would mean that there is no deadline.
  if (const int64_t millis = std::max<int64_t>(CeilMillis(call.deadline - call.started), 1);
      millis <= std::numeric_limits<int32_t>::max()) {
    const char* const end =
        std::to_chars(digits.begin(), digits.end(), static_cast<uint32_t>(millis)).ptr;
    more.emplace_back("timeout", std::string_view(digits.data(), end));
  }
  writer.WriteRequestAttachments(constant_, more);
}

absl::Status WriteResult(ObjectWriter& writer, const absl::Status& error,
                         const Attachments* attachments,
                         absl::FunctionRef<absl::Status()> write_outcome) {
  if (error.ok()) {
    const bool attach = attachments != nullptr && !attachments->empty();
    writer.WriteInt(kValue + (attach ? kWithAttachments : 0));
    TANDEM_RETURN_IF_ERROR(write_outcome());
    if (attach) writer.WriteAttachments(*attachments);
    return absl::OkStatus();
  }
  writer.WriteInt(kException + (attachments != nullptr ? kWithAttachments : 0));
  TANDEM_RETURN_IF_ERROR(write_outcome());
  if (attachments != nullptr) {
    Attachments with_code = *attachments;
    with_code.Set(kCodeKey, Cat(error.raw_code()));
    writer.WriteAttachments(with_code);
  }
  return absl::OkStatus();
}

std::string ErrorFrame(FrameHeader reply, const Serialization& serialization,
                       const absl::Status& error) {
  std::string frame;
  FrameHeader::BeginFrame(frame, error.message().size());
  const std::unique_ptr<ObjectWriter> writer = serialization.NewWriter(frame);
  writer->WriteString(StdView(error.message()));
  // Java stops reading after the text.
  if (error.code() != CodeOf(reply.status)) writer->WriteInt(error.raw_code());
  reply.serialization = serialization.id();
  reply.EndFrame(frame);
  return frame;
}

absl::Status ReadReply(ReplyStatus status, ObjectReader& reader, const MethodCodec* codec,
                       Attachments& attachments,
                       absl::FunctionRef<absl::Status(bool present)> read_value) {
  if (status != ReplyStatus::kOk) return ReadFailure(status, reader);
  std::optional<java::Thrown> exception;
  std::optional<absl::StatusCode> code;
  const absl::Status read = [&]() -> absl::Status {
    TANDEM_ASSIGN_OR_RETURN(const int32_t flag, reader.ReadInt());
    if (flag < 0 || flag > kNull + kWithAttachments) {
      return absl::InvalidArgumentError(Cat("it starts with the unknown flag ", flag));
    }
    if (flag % kWithAttachments == kException) {
      TANDEM_ASSIGN_OR_RETURN(
          exception, java::Thrown::Read(reader, codec != nullptr ? codec->java() : nullptr));
    } else {
      TANDEM_RETURN_IF_ERROR(read_value(flag % kWithAttachments == kValue));
    }
    if (flag < kWithAttachments) return absl::OkStatus();
    return ReadAttachments(reader, &attachments, [&](auto key, std::string_view value) {
      if (key == kCodeKey) code = java::ParseErrorCode(value);
      return key == kCodeKey || key == "dubbo";
    });
  }();
  if (!read.ok()) return UnreadableReply(read);
  return exception ? exception->ToStatus(code) : absl::OkStatus();
}

absl::Status UnreadableReply(const absl::Status& why) {
  return absl::InternalError(Cat("cannot read the reply: ", why.message()));
}

absl::Status TooLarge(std::string_view what, size_t size, std::string_view side, size_t limit) {
  return absl::ResourceExhaustedError(
      Cat("a ", what, " of ", size, " bytes exceeds the ", side, "'s payload=", limit));
}

}  // namespace tandem::dubbo
