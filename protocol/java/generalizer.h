#pragma once

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "protocol/java/encoder.h"
#include "spi/base/text.h"

namespace tandem::java {

// Passes values on as a generic caller gets them, who lacks the service's classes: an object as a
// map with its class under "class", and an enum as text. It borrows `out`.
// Threads: one at a time.
class Generalizer final : public Encoder {
 public:
  explicit Generalizer(Encoder& out) : out_(out) {}

  void Scalar(Value value) override {
    if (value.kind == Kind::kEnum) {
      out_.Scalar(Value::Text(value.constant->name));
    } else if (value.kind == Kind::kJdk && BecomesText(*value.jdk->type)) {
      out_.Scalar(Value::Text(value.jdk->ToText()));
    } else if (value.kind == Kind::kEnclosing) {
      static constexpr Constant kAnyClass;
      const Value cycle{.kind = value.kind, .size = value.size, .constant = &kAnyClass};
      out_.Scalar(LevelOf(value) ? cycle : Value());
    } else {
      out_.Scalar(value);
    }
    Update(out_.status());
  }

 private:
  static bool BecomesText(const JdkClass& type) { return !type.is_date() && !type.is_number(); }

  // Only the arrays of the JDK's simple classes stay as they are.
  void WriteList(std::string_view class_name, size_t size, Each each) override {
    if (!class_name.ends_with(']')) {
      const bool is_list = class_name.empty() || absl::StrContains(AbslView(class_name), "List");
      class_name = is_list ? "" : "java.util.HashSet";
    } else if (class_name.find('.') != std::string_view::npos &&
               !class_name.starts_with("java.lang.") && !class_name.starts_with("java.math.") &&
               !class_name.starts_with("java.util.Date")) {
      class_name = "java.lang.Object[]";
    }
    out_.List(class_name, size, Checked{*this, each});
  }

  void WriteMap(std::string_view class_name, size_t size, Each key, Each value) override {
    const bool stays = class_name.starts_with("java.util.") && class_name != "java.util.EnumMap" &&
                       class_name.find('$') == std::string_view::npos;
    out_.Map(stays ? class_name : "", size, Checked{*this, key}, Checked{*this, value});
  }

  void WriteObject(const Shape& shape, Each each) override {
    const size_t first = shape.class_name.empty() ? 0 : 1;
    out_.Map(
        {}, first + shape.fields.size(),
        [&](size_t i) {
          out_.Scalar(Value::Text(i < first ? "class" : shape.properties[i - first]));
        },
        [&](size_t i) {
          i < first ? out_.Scalar(Value::Text(shape.class_name)) : Checked{*this, each}(i - first);
        });
  }

  // Ends the loops of `out_` too when this encoder fails.
  struct Checked {
    void operator()(size_t index) const {
      each(index);
      self.out_.Update(self.status());
    }

    Generalizer& self;
    Each each;
  };

  Encoder& out_;
};

}  // namespace tandem::java
