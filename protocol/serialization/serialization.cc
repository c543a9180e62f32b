#include "tandem/serialization.h"

#include "protocol/message/outgoing_message.h"
#include "protocol/serialization/builtin_serializations.h"
#include "spi/base/status_macros.h"

namespace tandem {

absl::Status ObjectWriter::WriteOutgoing(const internal::OutgoingMessage& message,
                                         const internal::MessageClass& java_class) {
  TANDEM_ASSIGN_OR_RETURN(const google::protobuf::Message* const whole, message.Message());
  return WriteMessage(*whole, java_class.name());
}

void ObjectWriter::WriteRequestAttachments(const internal::ConstantAttachments& constant,
                                           std::span<const AttachmentView> more) {
  Attachments all = constant.entries;
  for (const auto& [key, value] : more) all.Set(key, value);
  WriteAttachments(all);
}

}  // namespace tandem
