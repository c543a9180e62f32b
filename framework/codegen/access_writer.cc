#include "framework/codegen/access_writer.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "google/protobuf/compiler/cpp/names.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "protocol/message/editions.h"

#if TANDEM_HAS_EDITIONS
#include "google/protobuf/compiler/code_generator.h"
#include "google/protobuf/cpp_features.pb.h"
#endif

namespace tandem::codegen {
namespace {

namespace cpp = google::protobuf::compiler::cpp;
using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

constexpr const char* kAccess = R"(  ::tandem::internal::RegisterFieldAccess({
      [](::google::protobuf::Message& message, int number, [[maybe_unused]] Cell value,
         [[maybe_unused]] Cell key) -> ::google::protobuf::Message* {
        auto& m = static_cast<$0&>(message);
        switch (number) {
$1          default: return nullptr;
        }
      },
      [](const ::google::protobuf::Message& message, int number, ::tandem::internal::Cells& cells) {
        const auto& m = static_cast<const $0&>(message);
        switch (number) {
$2          default: return;
        }
      },
      &$0::default_instance()});
)";

// Which accessors protoc gives a field, if it is a string. Those of kOther are private, or take a
// Cord.
enum class Text : uint8_t { kString, kView, kOther };

Text TextOf(const FieldDescriptor& field) {
  if (field.options().ctype() != google::protobuf::FieldOptions::STRING) return Text::kOther;
#if TANDEM_HAS_EDITIONS
  // cpp_string_type() would not tell of a Cord that protoc hides because it cannot make one.
  struct Features : google::protobuf::compiler::CodeGenerator {
    using CodeGenerator::GetResolvedSourceFeatures;
  };
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    const auto type =
        Features::GetResolvedSourceFeatures(field).GetExtension(pb::cpp).string_type();
    if (type == pb::CppFeatures::VIEW) return Text::kView;
    if (type != pb::CppFeatures::STRING) return Text::kOther;
  }
#endif
  return Text::kString;
}

// What `cell` holds for a field that is no message.
std::string ValueIn(const char* cell, const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return absl::Substitute("::std::string($0.text())", cell);
    case FieldDescriptor::CPPTYPE_BOOL:
      return absl::StrCat(cell, ".integer != 0");
    case FieldDescriptor::CPPTYPE_FLOAT:
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return absl::Substitute("static_cast<$0>($1.real)", field.cpp_type_name(), cell);
    case FieldDescriptor::CPPTYPE_ENUM:
      return absl::Substitute("static_cast<$0>($1.integer)",
                              cpp::QualifiedClassName(field.enum_type()), cell);
    default:
      return absl::Substitute("static_cast<::std::$0_t>($1.integer)", field.cpp_type_name(), cell);
  }
}

std::string Put(const FieldDescriptor& field) {
  const std::string name = cpp::FieldName(&field);
  if (field.is_map()) {
    const FieldDescriptor& value = *field.message_type()->field(1);
    const std::string entry = absl::Substitute("(*m.mutable_$0())[$1]", name,
                                               ValueIn("key", *field.message_type()->field(0)));
    return value.message_type() != nullptr
               ? absl::Substitute("{ auto& entry = $0; entry.Clear(); return &entry; }", entry)
               : absl::Substitute("$0 = $1; return nullptr;", entry, ValueIn("value", value));
  }
  if (field.message_type() != nullptr) {
    return absl::Substitute("return m.$0_$1();", field.is_repeated() ? "add" : "mutable", name);
  }
  if (TextOf(field) == Text::kView) {
    return absl::Substitute(
        "m.$0_$1(::absl::string_view(value.chars, value.size)); return nullptr;",
        field.is_repeated() ? "add" : "set", name);
  }
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {  // A setter would copy it twice.
    return absl::Substitute("m.$0_$1()->assign(value.chars, value.size); return nullptr;",
                            field.is_repeated() ? "add" : "mutable", name);
  }
  return absl::Substitute("m.$0_$1($2); return nullptr;", field.is_repeated() ? "add" : "set", name,
                          ValueIn("value", field));
}

std::string Get(const FieldDescriptor& field) {
  const char* const text =
      field.is_map()         ? "return ::tandem::internal::AppendEntries(m.$0(), cells);"
      : field.is_repeated()  ? "return ::tandem::internal::AppendElements(m.$0(), cells);"
      : field.has_presence() ? "if (m.has_$0()) cells.push_back(Cell::Of(m.$0())); return;"
                             : "return cells.push_back(Cell::Of(m.$0()));";
  return absl::Substitute(text, cpp::FieldName(&field));
}

std::string AccessOf(const Descriptor& message) {
  std::string puts;
  std::string gets;
  for (int i = 0; i < message.field_count(); ++i) {
    const FieldDescriptor& field = *message.field(i);
    if (TextOf(field) == Text::kOther) return "";
    absl::StrAppend(&puts, "          case ", field.number(), ": ", Put(field), "\n");
    absl::StrAppend(&gets, "          case ", field.number(), ": ", Get(field), "\n");
  }
  return puts.empty() ? ""
                      : absl::Substitute(kAccess, cpp::QualifiedClassName(&message), puts, gets);
}

// The library knows protobuf's own messages and Tandem's as wholes.
void Reach(const Descriptor* message, std::vector<const Descriptor*>& reached) {
  if (message == nullptr || message->file()->package() == "google.protobuf" ||
      message->file()->package() == "tandem" || std::ranges::count(reached, message) > 0) {
    return;
  }
  reached.push_back(message);
}

// The plugin is built before tandem/options.proto is, so the option is an unknown field to it.
bool MapsJavaInterface(const google::protobuf::ServiceDescriptor& service) {
  constexpr int kJavaInterface = 50880;
  const google::protobuf::UnknownFieldSet& options = service.options().unknown_fields();
  for (int i = 0; i < options.field_count(); ++i) {
    if (options.field(i).number() == kJavaInterface) return true;
  }
  return false;
}

}  // namespace

std::string FieldAccessFor(const google::protobuf::FileDescriptor& file) {
  std::vector<const Descriptor*> reached;
  for (int i = 0; i < file.service_count(); ++i) {
    const google::protobuf::ServiceDescriptor& service = *file.service(i);
    for (int j = 0; MapsJavaInterface(service) && j < service.method_count(); ++j) {
      Reach(service.method(j)->input_type(), reached);
      Reach(service.method(j)->output_type(), reached);
    }
  }
  std::string statements;
  for (size_t next = 0; next < reached.size(); ++next) {
    const Descriptor& message = *reached[next];
    for (int i = 0; i < message.field_count(); ++i)
      Reach(message.field(i)->message_type(), reached);
    if (!message.options().map_entry()) statements += AccessOf(message);
  }
  return statements;
}

}  // namespace tandem::codegen
