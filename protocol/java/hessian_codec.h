#pragma once

// Java's values in Hessian 2, with the stand-ins that it has for some classes.

#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "protocol/hessian/reader.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/encoder.h"
#include "protocol/java/graph.h"

namespace tandem::java {

// A collection that Hessian writes as an object with arrays in it.
struct CollectionProxy;

// One serves one body, whose references may reach from one value into another. It borrows both.
// Threads: one at a time.
class HessianDecoder final : public ItemReader {
 public:
  HessianDecoder(hessian::Reader& in, Graph& graph);

  Value Read() override;
  Graph& graph() override { return graph_; }

 private:
  struct Class {
    const std::string_view* fields = nullptr;
    const JdkClass* jdk = nullptr;
    const CollectionProxy* proxy = nullptr;
  };

  // Only the scalars are read inside a container's loop, which keeps its frame small.
  [[gnu::always_inline]] inline void ReadInto(Value& value);
  [[gnu::noinline]] Value ReadBinary();
  [[gnu::noinline]] Value ReadList();
  [[gnu::noinline]] Value ReadMap();
  [[gnu::noinline]] Value ReadObject();
  [[gnu::noinline]] Value ReadReference();
  Container& Begin(Kind kind, const hessian::Reader::Container& opened);
  void ReadItems(hessian::Reader::Container& opened, Container& container);
  Class ClassOf(const hessian::Reader::Container& object);
  std::string_view ClassOfList(std::string_view type);
  void Unwrap(const CollectionProxy& proxy, Container& object);
  bool ok() const { return in_.ok() && graph_.ok(); }

  hessian::Reader& in_;
  Graph& graph_;
  absl::InlinedVector<Class, 4> classes_;
  std::vector<Value> containers_;  // by their number; null for one that was skipped
  size_t promised_ = 0;            // the items of all containers so far
};

// One serves one body, whose classes are each defined once. It borrows the writer.
// Threads: one at a time.
class HessianEncoder final : public Encoder, public ItemWriter {
 public:
  explicit HessianEncoder(hessian::Writer& out) : out_(out) {}

  absl::Status Write(absl::FunctionRef<void(Encoder&)> write) override {
    write(*this);
    return status();
  }
  void Scalar(Value value) override;

 private:
  void WriteList(std::string_view class_name, size_t size, Each each) override;
  void WriteMap(std::string_view class_name, size_t size, Each key, Each value) override;
  void WriteObject(const Shape& shape, Each each) override;
  void WriteProxy(const CollectionProxy& proxy, std::string_view class_name, size_t size,
                  Each first, Each second);
  void WriteNamed(std::string_view class_name, std::string_view name);
  int32_t Begin(const Shape& shape);
  void WriteEach(size_t size, Each each);

  hessian::Writer& out_;
  ShapeNumbers classes_;
  absl::InlinedVector<int32_t, 8> references_;  // of the open containers
};

}  // namespace tandem::java
