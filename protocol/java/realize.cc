#include "protocol/java/realize.h"

#include <memory>
#include <string>
#include <utility>

#include "protocol/java/exceptions.h"
#include "spi/base/status_macros.h"
#include "tandem/java_value.h"

namespace tandem::java {

absl::Status Realize(JavaValue& value, const ClassIndex& classes) {
  if (value.has_list_value()) {
    for (JavaValue& element : *value.mutable_list_value()->mutable_values()) {
      TANDEM_RETURN_IF_ERROR(Realize(element, classes));
    }
  }
  if (!value.has_map_value()) return absl::OkStatus();
  const std::string class_name = JavaMember(value, "class").string_value();
  const google::protobuf::Descriptor* const type = classes.MessageFor(class_name);
  const std::string_view root = classes.RootOf(class_name);
  const bool is_exception = root.starts_with("java.lang.") && root.ends_with("Exception");
  if (type == nullptr && !is_exception) {
    for (JavaValue::Entry& entry : *value.mutable_map_value()->mutable_entries()) {
      TANDEM_RETURN_IF_ERROR(Realize(*entry.mutable_value(), classes));
    }
    return absl::OkStatus();
  }
  const JavaValue message = JavaMember(value, "message");
  JavaValue object;
  object.set_class_name(class_name);
  object.mutable_object_value();
  if (type != nullptr) {
    const std::unique_ptr<google::protobuf::Message> fields(
        google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
    TANDEM_RETURN_IF_ERROR(FromJavaValue(value, *fields));
    TANDEM_ASSIGN_OR_RETURN(object, ToJavaValue(*fields));
  }
  if (is_exception && message.has_string_value()) SetExceptionText(object, message.string_value());
  value = std::move(object);
  return absl::OkStatus();
}

}  // namespace tandem::java
