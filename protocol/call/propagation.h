#pragma once

// Which attachments pass from a call to the calls that it causes. Keys count in any letter case.

#include "tandem/attachments.h"

namespace tandem {

// All of `received` but credentials, and what belongs to the protocol or to one hop.
Attachments PropagatedAttachments(const Attachments& received);

// Adds each of `inherited` that `own` lacks.
void InheritAttachments(const Attachments& inherited, Attachments& own);

// What the callback of a call passes on: what the call inherited, and W3C's trace context and
// baggage if it had its `own`.
Attachments AttachmentsForCallback(Attachments inherited, const Attachments& own);

}  // namespace tandem
