#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "protocol/java/graph.h"
#include "protocol/java/value.h"

namespace tandem::java {

// An object's class, and the fields that it is written with.
struct Shape {
  std::string_view class_name;
  std::span<const std::string_view> fields;
  // What their getters call them, if that is known.
  std::span<const std::string_view> properties = fields;
  // Whether it outlives the encoder, which may then know it by its address.
  bool lasting = false;
};

// Spells Java's values in one serialization. The encoder drives a container's items, since it may
// want them in another order: `each(i)` writes one value. Errors are sticky, and end every loop.
// Owner: whoever encodes the body. Threads: one at a time.
class Encoder {
 public:
  using Each = absl::FunctionRef<void(size_t index)>;

  virtual ~Encoder() = default;

  // Anything but a container.
  virtual void Scalar(Value value) = 0;
  // The class names are as in Container.
  void List(std::string_view class_name, size_t size, Each each) {
    if (Open({})) WriteList(class_name, size, each);
    open_.pop_back();
  }
  void Map(std::string_view class_name, size_t size, Each key, Each value) {
    if (Open({})) WriteMap(class_name, size, key, value);
    open_.pop_back();
  }
  void Object(const Shape& shape, Each each) {
    if (Open(shape.class_name)) WriteObject(shape, each);
    open_.pop_back();
  }

  [[gnu::cold]] void Fail(std::string_view problem);
  void Update(const absl::Status& status) { status_.Update(status); }
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 protected:
  virtual void WriteList(std::string_view class_name, size_t size, Each each) = 0;
  virtual void WriteMap(std::string_view class_name, size_t size, Each key, Each value) = 0;
  virtual void WriteObject(const Shape& shape, Each each) = 0;

  // Which open container a kEnclosing means, from 0 for the outermost. Null if C++ has taken the
  // value out of it.
  std::optional<size_t> LevelOf(Value enclosing) const;

 private:
  bool Open(std::string_view class_name) {
    open_.push_back(class_name);
    if (open_.size() > kMaxDepth) [[unlikely]] {
      FailOnDepth();
    }
    return ok();
  }
  [[gnu::cold]] void FailOnDepth();

  absl::InlinedVector<std::string_view, 8> open_;  // the class of each that is an object
  absl::Status status_;
};

// Takes the values of one body, in order. Threads: one at a time.
class ItemWriter {
 public:
  // `write` writes one value.
  virtual absl::Status Write(absl::FunctionRef<void(Encoder&)> write) = 0;

 protected:
  ~ItemWriter() = default;
};

// Gives each shape of a body the number that its serialization knows it by.
class ShapeNumbers {
 public:
  // `define()` returns the number for one that is new.
  int32_t Of(const Shape& shape, absl::FunctionRef<int32_t()> define) {
    if (!shape.lasting) return OfTemporary(shape, define);
    const auto [entry, is_new] = lasting_.try_emplace(&shape);
    if (is_new) entry->second = define();
    return entry->second;
  }

 private:
  int32_t OfTemporary(const Shape& shape, absl::FunctionRef<int32_t()> define);

  absl::flat_hash_map<const Shape*, int32_t> lasting_;
  absl::flat_hash_map<std::string, int32_t> passing_;
  std::string key_;
};

// Whether an object of the class is surely no enum, though Hessian spells the two alike.
using IsPlainClass = absl::FunctionRef<bool(std::string_view class_name)>;

// Writes a value of `graph` as it came. A fault of either ends up in both.
void Replay(
    Value value, Graph& graph, Encoder& out,
    IsPlainClass is_plain = [](std::string_view /*class_name*/) { return true; });

}  // namespace tandem::java
