#include "protocol/java/class_name.h"

#include "absl/strings/ascii.h"
#include "google/protobuf/descriptor.pb.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FileDescriptor;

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
  return InJavaPackage(file, file.options().java_multiple_files()
                                 ? std::string(message.name())
                                 : Cat(OuterClassName(file), "$", message.name()));
}

}  // namespace tandem
