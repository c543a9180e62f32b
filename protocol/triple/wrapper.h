#pragma once

// For a plain Java interface, Dubbo sends each message as a wrapper around serialized objects.
// Nothing announces that, and protobuf would silently parse a wrapper as some other message.

#include <atomic>
#include <forward_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "protocol/codec/method_codec.h"
#include "protocol/hessian/reader.h"
#include "protocol/java/graph.h"
#include "protocol/triple/builtin.pb.h"

namespace tandem::triple {

// The fields of a wrapper, whose bytes it borrows.
struct WrapperView {
  // Null if `bytes` have any other field.
  static std::optional<WrapperView> Parse(std::string_view bytes);

  // Whether they are one rather than a message of `type`. That of a call without arguments holds
  // only a word, as an ordinary message may, so it counts only if `suspect`. A type that is
  // declared like a wrapper is meant to read one.
  bool IsWrapperRatherThan(const google::protobuf::Descriptor& type, bool suspect) const;

  std::string_view serialization;
  absl::InlinedVector<std::string_view, 4> values;
  absl::InlinedVector<std::string_view, 4> types;  // as Class.getName() spells them
};

// For a wrapper that came in place of a protobuf message.
absl::Status UnwantedWrapper(const google::protobuf::Descriptor& type);

// A wrapper's values. Each is a body of its own. Threads: one at a time.
class WrapperReader final : public java::ItemReader {
 public:
  // The graph has failed unless `bytes` are a wrapper of a serialization that we have.
  explicit WrapperReader(std::string_view bytes);

  java::Value Read() override;
  java::Graph& graph() override { return graph_; }

  const WrapperView& view() const { return view_; }

 private:
  WrapperView view_;
  size_t next_ = 0;
  java::Graph graph_;
  std::forward_list<hessian::Reader> readers_;  // which may own text
};

// Wraps and unwraps the messages of one method, for one side. A provider's serves one call, since
// it answers in the serialization that it was asked in. Owner: shared by the call and its stream.
// Threads: any.
class Wrapping {
 public:
  Wrapping(Side side, std::shared_ptr<const MethodCodec> codec, CallForm form,
           bool fastjson2 = false);

  absl::StatusOr<builtin::Wrapper> Wrap(const google::protobuf::Message& message) const;
  absl::Status Unwrap(std::string_view bytes, google::protobuf::Message& message) const;

  absl::StatusOr<builtin::Wrapper> WrapError(const absl::Status& error) const;
  absl::StatusOr<java::Thrown> UnwrapError(std::string_view bytes) const;

 private:
  absl::StatusOr<builtin::Wrapper> Fill(
      absl::FunctionRef<absl::Status(java::ItemWriter&)> write) const;

  const Side side_;
  const std::shared_ptr<const MethodCodec> codec_;
  const CallForm form_;
  std::vector<std::string> types_;  // of what this side sends
  mutable std::atomic<bool> fastjson2_;
};

}  // namespace tandem::triple
