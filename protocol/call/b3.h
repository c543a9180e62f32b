#pragma once

// Zipkin's B3 propagation, in its single attachment `b3` or its several `X-B3-*`.

#include <optional>
#include <string_view>

#include "protocol/call/trace_parent.h"
#include "tandem/attachments.h"

namespace tandem {

// What a caller has said of its trace. In B3 either part may come without the other.
struct RemoteContext {
  std::optional<TraceParent> parent = {};
  std::optional<bool> sampled = {};
};

// Reads either form, of which the single one comes first.
RemoteContext ReadB3(const Attachments& attachments);

// Replaces all that `attachments` say in B3 by the forms that are asked for.
void WriteB3(const TraceParent& place, bool single, bool multi, Attachments& attachments);

bool IsB3Key(std::string_view key);

}  // namespace tandem
