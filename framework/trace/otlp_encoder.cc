#include "framework/trace/otlp_encoder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>
#include <variant>

#include "framework/trace/version.h"
#include "protocol/hessian/unicode.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using Value = otlp::KeyValue::Value;
using SpanStatus = otlp::Span::Status;

constexpr size_t kMostCached = 4096;
constexpr size_t kUsualSpanBytes = 2048;
constexpr size_t kLongestMessage = 1024;

// OTLP's flags, above W3C's byte.
constexpr uint32_t kKnowsIfParentIsRemote = 0x100;
constexpr uint32_t kParentIsRemote = 0x200;

// A collector refuses the whole request for one string that is not UTF-8.
void SetText(std::string& field, std::string_view text) {
  if (hessian::IsValidUtf8(text)) {
    field.assign(text);
  } else {
    field = hessian::ToUtf8(text);
  }
}

void Set(Value& value, const std::string& text) { SetText(*value.mutable_text(), text); }
void Set(Value& value, bool flag) { value.set_flag(flag); }
void Set(Value& value, int64_t integer) { value.set_integer(integer); }
void Set(Value& value, double real) { value.set_real(real); }

// Adds to the attributes of a span, an event or a resource. `key` is valid UTF-8.
void Put(auto& owner, std::string_view key, const auto& value) {
  otlp::KeyValue& attribute = *owner.add_attributes();
  attribute.mutable_key()->assign(key);
  Set(*attribute.mutable_value(), value);
}

// The same for a user's key.
void PutForeign(auto& owner, std::string_view key, const auto& value) {
  hessian::IsValidUtf8(key) ? Put(owner, key, value) : Put(owner, hessian::ToUtf8(key), value);
}

template <size_t kSize>
void SetId(std::string& field, const std::array<uint8_t, kSize>& id) {
  field.assign(reinterpret_cast<const char*>(id.data()), kSize);
}

// A span's keys must be distinct, so a user's attribute cannot have one of these.
bool IsOwnKey(std::string_view key) {
  static constexpr auto kKeys = std::to_array<std::string_view>(
      {"error.type", "net.peer.name", "net.peer.port", "network.peer.address", "network.peer.port",
       "rpc.method", "rpc.service", "rpc.status_code", "rpc.system", "rpc.system.name",
       "server.address", "server.port", "tandem.refused", "tandem.wait_us"});
  return std::ranges::count(kKeys, key) > 0;
}

// A provider's span is no error when the fault is the caller's, as with kNotFound.
bool IsError(const SpanData& span) {
  using enum absl::StatusCode;
  static constexpr std::array kProviderFaults = {kUnknown,  kDeadlineExceeded, kUnimplemented,
                                                 kInternal, kUnavailable,      kDataLoss};
  return span.method->side == Side::kConsumer || span.refused ||
         std::ranges::count(kProviderFaults, span.status.code()) > 0;
}

// A Java provider that refuses a token repeats it, and relays pass that error on.
std::string_view WithoutToken(std::string_view message) {
  return message.substr(0, message.find(", consumer incorrect token is"));
}

void PutServer(const TracedMethod& method, otlp::Span& span) {
  if (method.host.empty()) return;
  if (!method.through_registry) {
    Put(span, "server.address", method.host);
    return Put(span, "server.port", int64_t{method.port});
  }
  const Url registry = Url().SetHost(method.host).SetPort(static_cast<uint16_t>(method.port));
  std::string address =
      Cat(method.scheme, "://", method.port > 0 ? registry.Address() : method.host, "/",
          method.interface);
  if (!method.version.empty()) address += Cat(":", method.version);
  if (!method.group.empty()) address += Cat(":", method.group);
  Put(span, "server.address", address);
}

void AddEvent(const SpanData::Attempt& attempt, otlp::Span& span) {
  otlp::Span::Event& event = *span.add_events();
  event.set_unix_nanos(absl::ToUnixNanos(attempt.start));
  event.set_name("attempt");
  Put(event, "tandem.peer", attempt.peer);
  Put(event, "tandem.duration_us", absl::ToInt64Microseconds(attempt.duration));
  Put(event, "rpc.status_code", absl::StatusCodeToString(attempt.status.code()));
}

void SetResource(std::map<std::string, std::string> attributes,
                 otlp::ExportRequest::Resource& resource) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (gethostname(host.data(), host.size() - 1) == 0) attributes.emplace("host.name", host.data());
  attributes.emplace("telemetry.sdk.language", "cpp");
  attributes.emplace("telemetry.sdk.name", "tandem");
  attributes.emplace("telemetry.sdk.version", TANDEM_VERSION);
  for (const auto& [key, value] : attributes) PutForeign(resource, key, value);
  if (!attributes.contains("process.pid")) Put(resource, "process.pid", int64_t{getpid()});
}

// What `fill` puts in a span for `key`, serialized. It is good until `cache` is next used.
template <class Cache>
const std::string& Cached(Cache& cache, const typename Cache::key_type& key, const auto& fill) {
  if (const auto found = cache.find(key); found != cache.end()) return found->second;
  if (cache.size() == kMostCached) cache.clear();
  otlp::Span part;
  fill(part);
  return cache[key] = part.SerializeAsString();
}

}  // namespace

OtlpEncoder::OtlpEncoder(const OtlpSettings& settings)
    : conventions_(settings.conventions),
      scope_spans_(*request_.mutable_resource_spans()->mutable_scope_spans()) {
  SetResource(settings.resource, *request_.mutable_resource_spans()->mutable_resource());
  scope_spans_.mutable_scope()->set_name("tandem");
  scope_spans_.mutable_scope()->set_version(TANDEM_VERSION);

  otlp::Span success;
  if (conventions_.old) success.mutable_status()->set_code(SpanStatus::CODE_OK);
  if (conventions_.stable) Put(success, "rpc.status_code", std::string("OK"));
  success_ = success.SerializeAsString();
}

bool OtlpEncoder::Add(const SpanData& span) {
  SetOwnPart(span);
  std::string& bytes = *scope_spans_.add_spans();
  bytes = MethodPart(span.method);
  if (!span.peer.empty()) bytes += PeerPart(span.peer);
  if (span.status.ok()) bytes += success_;
  (void)own_.AppendPartialToString(&bytes);
  if (bytes.size() > kUsualSpanBytes) {
    outsized_ = true;
    otlp::Span().Swap(&own_);
  }
  if (bytes.size() > kMaxSpanBytes) {
    scope_spans_.mutable_spans()->DeleteSubrange(spans() - 1, 1);
    return false;
  }
  bytes_ += bytes.size();
  return true;
}

void OtlpEncoder::Clear() {
  if (std::exchange(outsized_, false)) scope_spans_.mutable_spans()->DeleteSubrange(0, spans());
  scope_spans_.clear_spans();
  bytes_ = 0;
}

const std::string& OtlpEncoder::MethodPart(const std::shared_ptr<const TracedMethod>& method) {
  return Cached(methods_, method, [&](otlp::Span& part) {
    const std::string name = Cat(method->interface, "/", method->method);
    SetText(*part.mutable_name(), name);
    part.set_kind(method->side == Side::kProvider ? otlp::Span::KIND_SERVER
                                                  : otlp::Span::KIND_CLIENT);
    Put(part, "rpc.method", conventions_.stable ? name : method->method);
    if (conventions_.old) {
      Put(part, "rpc.system", std::string("apache_dubbo"));
      Put(part, "rpc.service", method->interface);
    }
    if (conventions_.stable) {
      Put(part, "rpc.system.name", std::string("dubbo"));
      PutServer(*method, part);
    }
  });
}

const std::string& OtlpEncoder::PeerPart(const std::string& peer) {
  return Cached(peers_, peer, [&](otlp::Span& part) {
    const Url url = Url::Parse(Cat("x://", peer)).value_or(Url().SetHost(peer));
    const auto put = [&](std::string_view host_key, std::string_view port_key) {
      Put(part, host_key, url.host());
      if (url.has_port()) Put(part, port_key, int64_t{url.port()});
    };
    if (conventions_.old) put("net.peer.name", "net.peer.port");
    if (conventions_.stable) put("network.peer.address", "network.peer.port");
  });
}

void OtlpEncoder::SetOwnPart(const SpanData& span) {
  const bool provider = span.method->side == Side::kProvider;
  const bool has_parent = span.parent_id != decltype(span.parent_id){};
  own_.Clear();
  SetId(*own_.mutable_trace_id(), span.trace_id);
  SetId(*own_.mutable_span_id(), span.span_id);
  if (has_parent) SetId(*own_.mutable_parent_id(), span.parent_id);
  if (!span.trace_state.empty()) SetText(*own_.mutable_trace_state(), span.trace_state);
  own_.set_flags(span.flags | kKnowsIfParentIsRemote |
                 (provider && has_parent ? kParentIsRemote : 0));
  const int64_t start = absl::ToUnixNanos(span.start);
  own_.set_start_unix_nanos(start);
  own_.set_end_unix_nanos(start + absl::ToInt64Nanoseconds(span.duration));

  if (provider) Put(own_, "tandem.wait_us", absl::ToInt64Microseconds(span.wait));
  if (!span.status.ok()) SetFailure(span);
  for (const SpanData::Attempt& attempt : span.attempts) AddEvent(attempt, own_);
  uint32_t dropped = span.dropped_attributes;
  for (const auto& attribute : span.attributes) {
    if (IsOwnKey(attribute.first)) {
      ++dropped;
      continue;
    }
    std::visit([&](const auto& value) { PutForeign(own_, attribute.first, value); },
               attribute.second);
  }
  if (dropped > 0) own_.set_dropped_attributes(dropped);
}

void OtlpEncoder::SetFailure(const SpanData& span) {
  const std::string code = absl::StatusCodeToString(span.status.code());
  Put(own_, "rpc.status_code", code);
  if (span.refused) Put(own_, "tandem.refused", true);
  if (!IsError(span)) return;
  Put(own_, "error.type", code);
  SpanStatus& status = *own_.mutable_status();
  status.set_code(SpanStatus::CODE_ERROR);
  SetText(*status.mutable_message(),
          WithoutToken(StdView(span.status.message())).substr(0, kLongestMessage));
}

}  // namespace tandem
