#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "protocol/dubbo/body.h"
#include "protocol/service/export_table.h"
#include "tandem/serialization.h"

namespace tandem::dubbo {

// What the head of a request says about the rest.
struct RequestShape {
  // What the parameter types say of the arguments.
  enum class Arguments : uint8_t { kMessage, kObjects, kEither, kGeneric, kEcho, kWrong };

  uint32_t head_size = 0;
  Arguments arguments = Arguments::kMessage;
  uint8_t argument_count = 0;
  bool takes_reply_attachments = false;
  bool head_decides_pool = false;
};

// Finds the method that a request is for, and fills in `target` and `shape`. It borrows everything.
// The head is read again when it is needed, which is only for an error or a choice between groups.
class RequestRouter {
 public:
  RequestRouter(const Serialization& serialization, std::string_view body, Target& target,
                RequestShape& shape)
      : serialization_(serialization), body_(body), target_(target), shape_(shape) {}

  // Reads just enough to choose a pool. The endpoint stays null if several could be meant, and the
  // route too for `$echo`.
  absl::Status FindPool(const ExportTable& exports);

  // Completes the target.
  absl::Status FindEndpoint();

  // An error unless the attachments too ask for a service that is exported.
  absl::Status CheckExported(const RequestContext& context) const;

  absl::Status WrongArguments() const;

 private:
  absl::Status ChooseByAttachments(const RequestPreamble& head);
  void Choose(const Route& route, const Endpoint& endpoint, const RequestPreamble& head);
  absl::Status WithHead(absl::FunctionRef<absl::Status(const RequestPreamble&)> use) const;

  const Serialization& serialization_;
  const std::string_view body_;
  Target& target_;
  RequestShape& shape_;
};

}  // namespace tandem::dubbo
