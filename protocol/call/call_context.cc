#include "protocol/call/call_context.h"

#include "protocol/call/propagation.h"

namespace tandem::internal {

CallContext CallContext::Of(const ServerCall& call) {
  return {PropagatedAttachments(call.attachments()), call.cancel_scope()};
}

CallContext CallContext::Current() {
  ContextScope* const place = ContextScope::current;
  if (place == nullptr) return {};
  // Entries that a copy shares are never changed in place.
  if (const ServerCall* const call = place->call_;
      call != nullptr &&
      (!place->made_from_ || place->made_from_->begin() != call->attachments().begin())) {
    place->made_from_ = call->attachments();
    place->context_ = Of(*call);
  }
  CallContext& context = place->context_;
  if (context.scope != nullptr && !context.scope->open()) context.scope.reset();
  return context;
}

}  // namespace tandem::internal
