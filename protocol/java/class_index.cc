#include "protocol/java/class_index.h"

#include <algorithm>
#include <vector>

#include "protocol/java/class_name.h"
#include "spi/base/text.h"
#include "tandem/options.pb.h"

namespace tandem::java {
namespace {

namespace pb = google::protobuf;

std::string GivenOrDefault(const std::string& given, const auto& descriptor) {
  if (!given.empty()) return given;
  const pb::Descriptor* const outer = descriptor.containing_type();
  return outer != nullptr ? Cat(ClassOf(*outer), "$", descriptor.name())
                          : InJavaPackage(*descriptor.file(), descriptor.name());
}

}  // namespace

std::string ClassOf(const pb::Descriptor& message) {
  return GivenOrDefault(message.options().GetExtension(java_class), message);
}

std::string ClassOf(const pb::EnumDescriptor& enumeration) {
  return GivenOrDefault(enumeration.options().GetExtension(java_enum), enumeration);
}

ClassIndex::ClassIndex(const pb::FileDescriptor& file) {
  std::vector<const pb::FileDescriptor*> files = {&file};
  for (size_t next = 0; next < files.size(); ++next) {
    const pb::FileDescriptor& each = *files[next];
    for (int i = 0; i < each.message_type_count(); ++i) Add(*each.message_type(i));
    for (int i = 0; i < each.dependency_count(); ++i) {
      const pb::FileDescriptor* const imported = each.dependency(i);
      if (imported->package() == "google.protobuf" || imported->package() == "tandem") continue;
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
}

void ClassIndex::Add(const pb::Descriptor& message) {
  if (message.options().GetExtension(java_form) == JavaForm::OBJECT) {
    messages_.emplace(ClassOf(message), &message);
  }
  for (int i = 0; i < message.nested_type_count(); ++i) Add(*message.nested_type(i));
}

const pb::Descriptor* ClassIndex::MessageFor(std::string_view class_name) const {
  const auto found = messages_.find(AbslView(class_name));
  return found != messages_.end() ? found->second : nullptr;
}

// The options may be wrong, and lead in a circle.
std::string_view ClassIndex::WalkAncestors(std::string_view class_name,
                                           std::string_view goal) const {
  for (size_t steps = 0; class_name != goal && steps <= messages_.size(); ++steps) {
    const pb::Descriptor* const message = MessageFor(class_name);
    if (message == nullptr) break;
    class_name = message->options().GetExtension(java_superclass);
  }
  return class_name;
}

}  // namespace tandem::java
