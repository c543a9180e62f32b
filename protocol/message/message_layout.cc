#include "protocol/message/message_layout.h"

#include <algorithm>
#include <string>
#include <utility>

#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/wire_format_lite.h"
#include "protocol/message/editions.h"

namespace tandem {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr uint32_t kLowNumbers = 256;

// An array doubles as it grows, and an arena keeps the blocks that it has outgrown.
constexpr uint32_t kGrowth = 3;
constexpr uint32_t kPointerSlot = 4 * sizeof(void*);
// What the allocator adds to a block, or an arena to an object with a destructor.
constexpr uint32_t kBlock = 16;
constexpr uint32_t kString = sizeof(std::string) + kBlock;
constexpr uint32_t kInlineText = 15;
constexpr uint32_t kMapNode = 64;
// The first unknown field of a message also makes the set that holds it.
constexpr uint32_t kUnknownField = 64;

uint32_t ScalarSize(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return 1;
    case FieldDescriptor::CPPTYPE_INT64:
    case FieldDescriptor::CPPTYPE_UINT64:
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return 8;
    default:
      return 4;
  }
}

// Reads through pieces of bytes as if they were joined. CodedInputStream would double the scan.
class Cursor {
 public:
  explicit Cursor(std::span<const std::string_view> chunks) : later_(chunks) {
    for (const std::string_view chunk : chunks) later_bytes_ += chunk.size();
    Advance();
  }

  size_t left() const { return (end_ - at_) + later_bytes_; }

  bool ReadVarint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 70 && (at_ != end_ || Advance()); shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }

  // Passes the next `size` bytes to `visit`, in pieces.
  bool Take(size_t size, const auto& visit) {
    while (std::cmp_greater(size, end_ - at_)) {
      size -= end_ - at_;
      visit(std::string_view(std::exchange(at_, end_), end_));
      if (!Advance()) return false;
    }
    visit(std::string_view(std::exchange(at_, at_ + size), size));
    return true;
  }

  bool Skip(size_t size) {
    return Take(size, [](std::string_view) {});
  }

 private:
  bool Advance() {
    for (; at_ == end_ && !later_.empty(); later_ = later_.subspan(1)) {
      at_ = later_.front().data();
      end_ = at_ + later_.front().size();
      later_bytes_ -= later_.front().size();
    }
    return at_ != end_;
  }

  const char* at_ = nullptr;
  const char* end_ = nullptr;
  std::span<const std::string_view> later_;
  size_t later_bytes_ = 0;
};

}  // namespace

class MessageLayout::Scanner {
 public:
  explicit Scanner(std::span<const std::string_view> chunks) : input_(chunks) {}

  // Reads until `rest` bytes are left, or to the tag `end` of a group.
  bool Message(const MessageLayout& layout, int depth_left, size_t rest = 0, uint32_t end = 0) {
    if (depth_left < 0) return false;
    for (uint64_t read = 0; input_.left() > rest;) {
      if (!input_.ReadVarint(read)) return false;
      const auto tag = static_cast<uint32_t>(read);
      if (tag == end) return end != 0;
      if (tag == 0 || !Occurrence(layout, tag, depth_left, rest)) return false;
    }
    return end == 0 && input_.left() == rest;
  }

  size_t size() const { return size_; }

 private:
  [[gnu::always_inline]] bool Occurrence(const MessageLayout& layout, uint32_t tag, int depth_left,
                                         size_t rest) {
    const Field& field = layout.Find(Wire::GetTagFieldNumber(tag));
    const Wire::WireType type = Wire::GetTagWireType(tag);
    const bool known = field.wire_type == type;
    const bool packed = !known && field.packable && type == Wire::WIRETYPE_LENGTH_DELIMITED;
    if (!packed) size_ += known ? field.size : kUnknownField;
    uint64_t number = 0;
    switch (type) {
      case Wire::WIRETYPE_VARINT:
        return input_.ReadVarint(number);
      case Wire::WIRETYPE_FIXED32:
        return input_.Skip(4);
      case Wire::WIRETYPE_FIXED64:
        return input_.Skip(8);
      case Wire::WIRETYPE_LENGTH_DELIMITED:
        if (!input_.ReadVarint(number) || number > input_.left()) return false;
        if (packed) return Packed(field, number);
        if (known && field.message != nullptr) {
          return Message(*field.message, depth_left - 1, input_.left() - number);
        }
        size_ += (known ? 0 : kString) + (number > kInlineText ? number + (2 * kBlock) : 0);
        return input_.Skip(number);
      case Wire::WIRETYPE_START_GROUP:
        if (!known) size_ += kString;
        return Message(known ? *field.message : NoFields(), depth_left - 1, rest,
                       Wire::MakeTag(Wire::GetTagFieldNumber(tag), Wire::WIRETYPE_END_GROUP));
      default:
        return false;
    }
  }

  static const MessageLayout& NoFields() {
    static const auto& layout = *new MessageLayout;  // Calls may go on while the process exits.
    return layout;
  }

  bool Packed(const Field& field, size_t length) {
    size_ += 2 * kBlock;
    if (field.wire_type != Wire::WIRETYPE_VARINT) {
      size_ += 2 * length;  // Its count is known, so it seldom grows.
      return input_.Skip(length);
    }
    return input_.Take(length, [&](std::string_view bytes) {
      size_ += field.size * std::ranges::count_if(bytes, [](uint8_t b) { return b < 0x80; });
    });
  }

  Cursor input_;
  size_t size_ = 0;
};

std::optional<size_t> MessageLayout::ParsedSize(std::span<const std::string_view> chunks,
                                                int max_depth) const {
  Scanner scanner(chunks);
  return scanner.Message(*this, max_depth) ? std::optional(scanner.size()) : std::nullopt;
}

const MessageLayout::Field& MessageLayout::Find(uint32_t number) const {
  if (number < low_numbers_.size()) return low_numbers_[number];
  static constexpr Field kUnknown;
  const auto found = high_numbers_.find(number);
  return found == high_numbers_.end() ? kUnknown : found->second;
}

MessageLayout::Field& MessageLayout::Add(uint32_t number) {
  if (number >= kLowNumbers) return high_numbers_[number];
  low_numbers_.resize(std::max<size_t>(low_numbers_.size(), number + 1));
  return low_numbers_[number];
}

const MessageLayout& MessageLayouts::Of(const google::protobuf::Message& prototype) {
  return Of(*prototype.GetDescriptor(), *prototype.GetReflection()->GetMessageFactory());
}

const MessageLayout& MessageLayouts::Of(const Descriptor& type, Factory& factory) {
  if (const auto known = layouts_.find(&type); known != layouts_.end()) return *known->second;
  MessageLayout& layout = *(layouts_[&type] = std::make_unique<MessageLayout>());
  std::vector<const FieldDescriptor*> fields;
  if (type.extension_range_count() > 0) type.file()->pool()->FindAllExtensions(&type, &fields);
  for (int i = 0; i < type.field_count(); ++i) fields.push_back(type.field(i));
  for (const FieldDescriptor* field : fields) {
    const MessageLayout::Field described = Describe(*field, factory);
    layout.Add(field->number()) = described;
  }
  return layout;
}

MessageLayout::Field MessageLayouts::Describe(const FieldDescriptor& field, Factory& factory) {
  const auto object_size = [&](const FieldDescriptor& holder) -> uint32_t {
    if (holder.cpp_type() == FieldDescriptor::CPPTYPE_STRING) return kString;
    const Descriptor* const type = holder.message_type();
    return type == nullptr ? 0 : factory.GetPrototype(type)->SpaceUsedLong() + kBlock;
  };
  MessageLayout::Field described;
  described.wire_type = Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type()));
  described.packable = field.is_packable();
  const Descriptor* const type = field.message_type();
  if (type != nullptr) described.message = &Of(*type, factory);

  // An entry of a map has its key and its value even if it is empty.
  if (field.is_map()) {
    described.size = kMapNode + object_size(*type->field(0)) + object_size(*type->field(1));
  } else if (IsClosedEnum(field)) {
    described.size = kUnknownField;
  } else if (!field.containing_type()->options().map_entry()) {
    const uint32_t element = described.packable ? kGrowth * ScalarSize(field) : kPointerSlot;
    described.size = object_size(field) + (field.is_repeated() ? element : 0);
  }
  return described;
}

}  // namespace tandem
