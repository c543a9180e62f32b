#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "framework/trace/otlp.pb.h"
#include "framework/trace/trace_settings.h"
#include "protocol/call/span_data.h"

namespace tandem {

// Fills one OTLP request after another with spans, by the RPC semantic conventions.
//
// Serialized messages merge when they are joined. So what a span has from its method or its peer is
// serialized once and copied, and the rest goes through one message that is reused.
// Owner: the exporter. Threads: its own.
class OtlpEncoder {
 public:
  static constexpr size_t kMaxSpanBytes = size_t{1} << 20U;

  explicit OtlpEncoder(const OtlpSettings& settings);

  // False if the span is over kMaxSpanBytes, and so left out.
  bool Add(const SpanData& span);
  void Clear();

  const otlp::ExportRequest& request() const { return request_; }
  int spans() const { return scope_spans_.spans_size(); }
  // Whether more spans might take the request near a collector's limit of 4 MiB.
  bool full() const { return bytes_ >= 2 * kMaxSpanBytes; }

 private:
  const std::string& MethodPart(const std::shared_ptr<const TracedMethod>& method);
  const std::string& PeerPart(const std::string& peer);
  void SetOwnPart(const SpanData& span);
  void SetFailure(const SpanData& span);

  const RpcConventions conventions_;
  otlp::ExportRequest request_;
  otlp::ExportRequest::ScopeSpans& scope_spans_;  // in request_
  size_t bytes_ = 0;
  bool outsized_ = false;  // whether a long span has stretched the memory that is reused

  otlp::Span own_;
  std::string success_;
  // A key keeps its method alive, so that no other can take its address.
  absl::flat_hash_map<std::shared_ptr<const TracedMethod>, std::string> methods_;
  absl::flat_hash_map<std::string, std::string> peers_;
};

}  // namespace tandem
