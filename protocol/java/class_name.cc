#include "protocol/java/class_name.h"

#include "absl/strings/ascii.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/unknown_field_set.h"
#include "protocol/message/editions.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FileDescriptor;

#if TANDEM_HAS_EDITIONS

// Edition 2024 drops java_multiple_files, and gives the outer class another name.
bool HasNamesOf2024(const FileDescriptor& file) {
  google::protobuf::FileDescriptorProto heading;
  file.CopyHeadingTo(&heading);
  return heading.edition() >= google::protobuf::EDITION_2024;
}

// Whether it has features.(pb.java).nest_in_file_class = YES, which no file can say for it. That
// goes by numbers, as java_features.proto is compiled into protoc and not into protobuf.
bool AsksToNest(const Descriptor& message) {
  constexpr int kJavaFeatures = 1001;
  constexpr int kNestInFileClass = 5;
  constexpr int kYes = 2;
  using google::protobuf::UnknownField;
  google::protobuf::DescriptorProto proto;
  message.CopyTo(&proto);  // Its options() leave the features out.
  google::protobuf::UnknownFieldSet languages;
  if (!languages.ParseFromString(proto.options().features().SerializeAsString())) return false;
  bool nests = false;
  for (int i = 0; i < languages.field_count(); ++i) {
    const UnknownField& language = languages.field(i);
    google::protobuf::UnknownFieldSet java;
    if (language.number() != kJavaFeatures ||
        language.type() != UnknownField::TYPE_LENGTH_DELIMITED ||
        !java.ParseFromString(language.length_delimited())) {
      continue;
    }
    for (int j = 0; j < java.field_count(); ++j) {
      const UnknownField& feature = java.field(j);
      if (feature.number() == kNestInFileClass && feature.type() == UnknownField::TYPE_VARINT) {
        nests = feature.varint() == kYes;
      }
    }
  }
  return nests;
}

#else

bool HasNamesOf2024(const FileDescriptor& /*file*/) { return false; }
bool AsksToNest(const Descriptor& /*message*/) { return false; }

#endif

bool Declares(const Descriptor& message, const std::string& name) {
  if (message.name() == name || message.FindEnumTypeByName(name) != nullptr) return true;
  for (int i = 0; i < message.nested_type_count(); ++i) {
    if (Declares(*message.nested_type(i), name)) return true;
  }
  return false;
}

// The file's name in camel case, with a suffix if something in the file is called that already.
std::string OuterClassName(const FileDescriptor& file) {
  if (file.options().has_java_outer_classname()) return file.options().java_outer_classname();
  std::string_view base = file.name();
  base = base.substr(base.rfind('/') + 1);
  if (base.ends_with(".proto")) base = base.substr(0, base.rfind('.'));
  std::string name;
  bool starts_word = true;
  for (const char c : base) {
    if (absl::ascii_isalnum(c)) name += starts_word ? absl::ascii_toupper(c) : c;
    starts_word = !absl::ascii_isalpha(c);
  }
  if (HasNamesOf2024(file)) return name + "Proto";
  bool taken = file.FindServiceByName(name) != nullptr || file.FindEnumTypeByName(name) != nullptr;
  for (int i = 0; i < file.message_type_count(); ++i) {
    taken = taken || Declares(*file.message_type(i), name);
  }
  return taken ? name + "OuterClass" : name;
}

}  // namespace

std::string InJavaPackage(const FileDescriptor& file, std::string_view name) {
  const std::string package(file.options().has_java_package() ? file.options().java_package()
                                                              : file.package());
  return package.empty() ? std::string(name) : Cat(package, ".", name);
}

std::string JavaClassName(const Descriptor& message) {
  if (const Descriptor* outer = message.containing_type()) {
    return Cat(JavaClassName(*outer), "$", message.name());
  }
  const FileDescriptor& file = *message.file();
  const bool nested =
      HasNamesOf2024(file) ? AsksToNest(message) : !file.options().java_multiple_files();
  return InJavaPackage(
      file, nested ? Cat(OuterClassName(file), "$", message.name()) : std::string(message.name()));
}

}  // namespace tandem
