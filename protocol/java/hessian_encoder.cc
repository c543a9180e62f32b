#include <array>
#include <string>

#include "protocol/java/collection_proxies.h"
#include "protocol/java/hessian_codec.h"
#include "protocol/java/type_name.h"

namespace tandem::java {
namespace {

// No reader can make one of the JDK's views, and older ones then forget that it was sorted.
std::string_view Makeable(std::string_view class_name, std::string_view sorted) {
  const bool is_sorted_view = class_name.starts_with("java.util.Collections$") &&
                              (class_name.find("Sorted") != std::string::npos ||
                               class_name.find("Navigable") != std::string::npos);
  return is_sorted_view ? sorted : class_name;
}

}  // namespace

void HessianEncoder::Scalar(Value value) {
  switch (value.kind) {
    case Kind::kBool:
      return out_.WriteBool(value.integer != 0);
    case Kind::kByte:
    case Kind::kShort:
    case Kind::kInt:
      return out_.WriteInt(static_cast<int32_t>(value.integer));
    case Kind::kLong:
      return out_.WriteLong(value.integer);
    case Kind::kFloat:
    case Kind::kDouble:
      return out_.WriteDouble(value.real);
    case Kind::kDate:
      return out_.WriteDate(value.integer);
    case Kind::kChar:
    case Kind::kChars:
    case Kind::kString:
      return value.mended ? out_.WriteAnyString(value.original(), hessian::Surrogates::kKeep)
                          : out_.WriteString(value.text());
    case Kind::kBytes:
      return out_.WriteBinary(value.text());
    case Kind::kJdk:
      if (value.jdk->type->fields.empty()) return out_.WriteDate(value.jdk->millis());
      return value.jdk->WriteFields(value.jdk->type->hessian_name, *this);
    case Kind::kEnum:
      return WriteNamed(value.constant->class_name, value.constant->name);
    case Kind::kEnclosing:
      if (const auto level = LevelOf(value)) return out_.WriteReference(references_[*level]);
      [[fallthrough]];
    default:
      return out_.WriteNull();
  }
}

int32_t HessianEncoder::Begin(const Shape& shape) {
  return out_.BeginObject(
      classes_.Of(shape, [&] { return out_.DefineClass(shape.class_name, shape.fields); }));
}

void HessianEncoder::WriteNamed(std::string_view class_name, std::string_view name) {
  static constexpr std::array<std::string_view, 1> kFields = {"name"};
  Begin({class_name, kFields});
  out_.WriteString(name);
}

void HessianEncoder::WriteEach(size_t size, Each each) {
  for (size_t i = 0; i < size && ok(); ++i) each(i);
}

void HessianEncoder::WriteList(std::string_view class_name, size_t size, Each each) {
  const auto length = static_cast<int32_t>(size);
  if (class_name.ends_with(']')) {
    references_.push_back(out_.BeginList(length, HessianArrayType(class_name)));
  } else if (const auto* proxy = CollectionProxy::For(class_name); proxy && !proxy->is_map()) {
    return WriteProxy(*proxy, class_name, size, each, each);
  } else {
    references_.push_back(out_.BeginList(length, Makeable(class_name, "java.util.TreeSet")));
  }
  WriteEach(size, each);
  references_.pop_back();
}

void HessianEncoder::WriteMap(std::string_view class_name, size_t size, Each key, Each value) {
  if (const auto* proxy = CollectionProxy::For(class_name); proxy && proxy->is_map()) {
    return WriteProxy(*proxy, class_name, size, key, value);
  }
  references_.push_back(out_.BeginMap(Makeable(class_name, "java.util.TreeMap")));
  WriteEach(size, [&](size_t i) {
    key(i);
    value(i);
  });
  out_.End();
  references_.pop_back();
}

// Java reads a map into whatever class is declared.
void HessianEncoder::WriteObject(const Shape& shape, Each each) {
  if (shape.class_name.empty()) {
    return WriteMap(
        {}, shape.fields.size(), [&](size_t i) { out_.WriteString(shape.fields[i]); }, each);
  }
  references_.push_back(Begin(shape));
  WriteEach(shape.fields.size(), each);
  references_.pop_back();
}

void HessianEncoder::WriteProxy(const CollectionProxy& proxy, std::string_view class_name,
                                size_t size, Each first, Each second) {
  references_.push_back(Begin({proxy.hessian_name, proxy.fields}));
  for (const std::string_view field : proxy.fields) {
    if (field == "comparator") {
      Begin({kNaturalOrder, {}});
    } else if (field == "type") {
      class_name.remove_suffix(1);
      WriteNamed("java.lang.Class", class_name.substr(class_name.find('<') + 1));
    } else {
      out_.BeginList(static_cast<int32_t>(size), "[object");
      WriteEach(size, field == "values" ? second : first);
    }
  }
  references_.pop_back();
}

}  // namespace tandem::java
