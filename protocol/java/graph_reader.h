#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "protocol/hessian/reader.h"
#include "spi/base/text.h"

namespace tandem::java {

// Reads Java's graph of objects as a tree: a reference reads as a copy of what it names. A cycle
// fails the reader, and so do copies that would multiply the size of the body.
// Owner: whoever decodes the body. Threads: one at a time.
class GraphReader {
 public:
  // The copies of one body may weigh this much, plus kAllowancePerByte for each of its bytes.
  // A copy weighs its bytes, plus kValueWeight for each value in it: one byte of the body can
  // become a whole string or message.
  static constexpr size_t kAllowance = 16 << 20;
  static constexpr size_t kAllowancePerByte = 32;
  static constexpr size_t kValueWeight = 32;

  explicit GraphReader(hessian::Reader& in) : in_(in) {}

  hessian::Reader& in() { return in_; }

  // Calls `read(kind)` once, with the reader at the next value or at the one that it refers to.
  // `read` must read or skip that value.
  template <class Read>
  void Visit(const Read& read) {
    hessian::Kind kind = in_.Peek();
    if (kind < hessian::Kind::kList) {
      if (in_.position() < furthest_) Spend(kValueWeight);
      return read(in_.ok() ? kind : hessian::Kind::kInvalid);
    }
    size_t resume = 0;
    if (kind == hessian::Kind::kReference) {
      const size_t target = in_.ReadReference();
      resume = in_.position();
      furthest_ = std::max(furthest_, resume);
      in_.Seek(target);
      kind = in_.Peek();
    }
    const size_t start = in_.position();
    if (start < furthest_) {
      if (std::ranges::count(open_, start) > 0) in_.Fail("the value contains itself");
      Spend(kValueWeight);
    }
    open_.push_back(start);
    read(in_.ok() ? kind : hessian::Kind::kInvalid);
    open_.pop_back();
    if (resume == 0) return;
    Spend(in_.position() - start);
    in_.Seek(resume);
  }

  // Calls `each(name)` for each field of an object, or each entry of a map with strings for keys,
  // which is how a generic call spells an object. `each` must read or skip the value.
  template <class Each>
  void ReadFields(hessian::Reader::Container& object, hessian::Kind kind, const Each& each) {
    while (in_.Next(object)) each(kind == hessian::Kind::kMap ? in_.ReadString() : object.field());
  }

  // The class of the object of `kind` at the reader, which stays where it is. A map has it under
  // "class", perhaps last, so what is passed over counts as a copy.
  std::string_view PeekClass(hessian::Kind kind) {
    const hessian::Reader::Mark start = in_.mark();
    std::string_view name;
    if (kind == hessian::Kind::kObject) {
      name = in_.OpenObject().type();
    } else {
      for (hessian::Reader::Container map = in_.OpenMap(); name.empty() && in_.Next(map);) {
        if (in_.ReadString() == "class") {
          name = in_.ReadString();
        } else {
          in_.Skip();
        }
      }
    }
    Spend(in_.position() - start.position);
    in_.Rewind(start);
    return name;
  }

  // Fails the reader, for a value of `kind` where `wanted` should be.
  void Unexpected(std::string_view wanted, hessian::Kind kind) {
    in_.Fail(Cat("expected ", wanted, " but found ", hessian::NameOf(kind)));
  }

  // Counts a copy.
  void Spend(size_t weight) {
    spent_ += weight;
    if (spent_ <= kAllowance + (kAllowancePerByte * in_.size())) return;
    in_.Fail(Cat("references repeat more than ", kAllowance, " bytes plus ", kAllowancePerByte,
                 " times the body"));
  }

 private:
  hessian::Reader& in_;
  absl::InlinedVector<size_t, 8> open_;  // where the containers that are being read begin
  size_t furthest_ = 0;                  // the end of the last reference; all before it is a copy
  size_t spent_ = 0;
};

}  // namespace tandem::java
