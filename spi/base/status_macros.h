#pragma once

#include <utility>

#include "absl/status/status.h"

// Returns the absl::Status that `expression` gives unless it is OK.
#define TANDEM_RETURN_IF_ERROR(expression)                                             \
  do {                                                                                 \
    if (absl::Status tandem_status = (expression); !tandem_status.ok()) [[unlikely]] { \
      return tandem_status;                                                            \
    }                                                                                  \
  } while (false)

// Returns the error of the absl::StatusOr that `expression` gives, or moves its value to `target`.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TANDEM_ASSIGN_OR_RETURN(target, expression) \
  TANDEM_ASSIGN_THROUGH(TANDEM_JOIN(tandem_result_, __LINE__), target, expression)
#define TANDEM_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                             \
  if (!result.ok()) [[unlikely]]                          \
    return std::move(result).status();                    \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TANDEM_JOIN(a, b) TANDEM_JOIN_EXPANDED(a, b)
#define TANDEM_JOIN_EXPANDED(a, b) a##b
