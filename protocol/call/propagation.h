#pragma once

// Which attachments pass from a call to the calls that it causes. Keys count in any letter case.

#include "tandem/attachments.h"

namespace tandem {

// All of `received` but credentials, and what belongs to the protocol or to one hop.
Attachments PropagatedAttachments(const Attachments& received);

// Adds each of `inherited` that `own` lacks.
void InheritAttachments(const Attachments& inherited, Attachments& own);

// The same, of the trace context, in W3C's form or B3, and the baggage alone.
void InheritTrace(const Attachments& inherited, Attachments& own);

}  // namespace tandem
