#include <algorithm>
#include <string>
#include <utility>

#include "protocol/java/collection_proxies.h"
#include "protocol/java/hessian_codec.h"
#include "protocol/java/type_name.h"
#include "spi/base/text.h"

namespace tandem::java {

using Opened = hessian::Reader::Container;

constexpr size_t kFewContainers = 16;

HessianDecoder::HessianDecoder(hessian::Reader& in, Graph& graph) : in_(in), graph_(graph) {
  graph_.NoteInput(in.size());
}

Value HessianDecoder::Read() {
  Value value;
  ReadInto(value);
  graph_.Update(in_.status());
  return graph_.ok() ? value : Value();
}

void HessianDecoder::ReadInto(Value& value) {
  switch (in_.Peek()) {
    case hessian::Kind::kBool:
      value = Value::Of(Kind::kBool, in_.ReadBool() ? 1 : 0);
      break;
    case hessian::Kind::kInt:
      value = Value::Of(Kind::kInt, in_.ReadInt());
      break;
    case hessian::Kind::kLong:
      value = Value::Of(Kind::kLong, in_.ReadLong());
      break;
    case hessian::Kind::kDouble:
      value = Value::Real(Kind::kDouble, in_.ReadDouble());
      break;
    case hessian::Kind::kDate:
      value = Value::Of(Kind::kDate, in_.ReadDate());
      break;
    case hessian::Kind::kString:
      value = Value::Text(in_.ReadString());
      if (in_.WasMended(value.text())) value.mended = true;
      break;
    case hessian::Kind::kBinary:
      value = ReadBinary();
      break;
    case hessian::Kind::kList:
      value = ReadList();
      break;
    case hessian::Kind::kMap:
      value = ReadMap();
      break;
    case hessian::Kind::kObject:
      value = ReadObject();
      break;
    case hessian::Kind::kReference:
      value = ReadReference();
      break;
    case hessian::Kind::kNull:
      in_.ReadNull();
      break;
    case hessian::Kind::kInvalid:
      break;
  }
}

Value HessianDecoder::ReadBinary() {
  const hessian::Reader::Chunks chunks = in_.ReadBinary();
  if (chunks.size() == 1) return Value::Text(chunks.front(), Kind::kBytes);
  std::string bytes;
  for (const std::string_view chunk : chunks) bytes += chunk;
  return Value::Text(in_.Keep(std::move(bytes)), Kind::kBytes);
}

[[gnu::always_inline]] inline Container& HessianDecoder::Begin(Kind kind, const Opened& opened) {
  auto& container = graph_.New<Container>();
  container.class_name = opened.type();
  if (opened.number() >= containers_.size()) {
    containers_.resize(std::max(kFewContainers, 2 * opened.number()));
  }
  containers_[opened.number()] = Value::Of(kind, container);
  return container;
}

// Each item takes a byte at least, so lengths that add up to more than that are not believed. A
// reference to something that was skipped may have it read twice.
void HessianDecoder::ReadItems(Opened& opened, Container& container) {
  promised_ += *opened.size();
  if (promised_ > 2 * in_.size())
    return in_.Fail("more items are declared than the body has bytes");
  container.items = graph_.NewArray<Value>(*opened.size());
  for (Value& item : container.items) {
    if (!ok()) return;
    ReadInto(item);
  }
  in_.Close(opened);
}

std::string_view HessianDecoder::ClassOfList(std::string_view type) {
  if (!type.starts_with('[')) return type;
  graph_.SpendOnCopy(type.size());
  return graph_.Keep(ArrayClassOfHessian(type));
}

Value HessianDecoder::ReadList() {
  Opened opened = in_.OpenList();
  Container& list = Begin(Kind::kList, opened);
  list.class_name = ClassOfList(opened.type());
  if (opened.size()) {
    ReadItems(opened, list);
  } else {
    const size_t start = graph_.pending();
    while (graph_.ok() && in_.Next(opened)) graph_.Push(Read());
    list.items = graph_.TakePending(start);
  }
  return Value::Of(Kind::kList, list);
}

Value HessianDecoder::ReadMap() {
  Opened opened = in_.OpenMap();
  Container& map = Begin(Kind::kMap, opened);
  const size_t start = graph_.pending();
  while (graph_.ok() && in_.Next(opened)) {
    for (int half = 0; half < 2; ++half) graph_.Push(Read());
  }
  map.items = graph_.TakePending(start);
  return Value::Of(Kind::kMap, map);
}

HessianDecoder::Class HessianDecoder::ClassOf(const Opened& object) {
  if (object.class_number() >= classes_.size()) classes_.resize(object.class_number() + 1);
  Class& known = classes_[object.class_number()];
  if (known.fields == nullptr) {
    known = {graph_.Copy(in_.FieldsOf(object)).data(), JdkClass::InHessian(object.type()),
             CollectionProxy::InHessian(object.type())};
  }
  return known;
}

Value HessianDecoder::ReadObject() {
  Opened opened = in_.OpenObject();
  if (!in_.ok()) return {};
  const Class known = ClassOf(opened);
  const Kind kind = known.proxy == nullptr  ? Kind::kObject
                    : known.proxy->is_map() ? Kind::kMap
                                            : Kind::kList;
  Container& object = Begin(kind, opened);
  object.fields = known.fields;
  object.jdk = known.jdk;
  ReadItems(opened, object);
  if (known.proxy != nullptr && ok()) Unwrap(*known.proxy, object);
  return Value::Of(kind, object);
}

void HessianDecoder::Unwrap(const CollectionProxy& proxy, Container& object) {
  const auto field = [&](std::string_view name, Kind kind) -> const Container* {
    const Value* const value = object.Field(name);
    return value != nullptr && value->kind == kind ? value->container : nullptr;
  };
  const Container* const first = field(proxy.fields[0], Kind::kList);
  const Container* const second = proxy.is_map() ? field(proxy.fields[1], Kind::kList) : first;
  if (first == nullptr || second == nullptr || first->items.size() != second->items.size()) {
    return in_.Fail(Cat("a ", Quote(object.class_name), " lacks its elements"));
  }
  const Container* const order = field("comparator", Kind::kObject);
  const Container* const type = field("type", Kind::kObject);
  const Value* const enum_class = type != nullptr ? type->Field("name") : nullptr;
  object.class_name = proxy.name;
  if (order != nullptr && order->class_name != kNaturalOrder) {  // It stays in that order.
    object.class_name = proxy.is_map() ? "java.util.LinkedHashMap" : "java.util.LinkedHashSet";
  } else if (enum_class != nullptr && enum_class->kind == Kind::kString) {
    graph_.SpendOnCopy(enum_class->size);
    object.class_name = graph_.Keep(Cat(kEnumSet, "<", enum_class->text(), ">"));
  }
  const size_t start = graph_.pending();
  graph_.SpendOnCopy(first->items.size() * Graph::kValueWeight / 2);
  for (size_t i = 0; i < first->items.size() && ok(); ++i) {
    graph_.SpendOnCopy(size_t{first->items[i].size} + second->items[i].size);
    graph_.Push(first->items[i]);
    if (proxy.is_map()) graph_.Push(second->items[i]);
  }
  object.items = graph_.TakePending(start);
  object.fields = nullptr;
}

Value HessianDecoder::ReadReference() {
  const size_t number = in_.ReadReferenceNumber();
  if (!in_.ok()) return {};
  if (number < containers_.size() && !containers_[number].is_null()) return containers_[number];
  const size_t resume = in_.position();
  in_.Seek(in_.PositionOf(number));
  const Value skipped = Read();
  graph_.SpendOnCopy(in_.position() - in_.PositionOf(number));
  in_.Seek(resume);
  return skipped;
}

}  // namespace tandem::java
