#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tandem::hessian {

// A class that most bodies define. Its definition is encoded once, and from then on only copied or
// compared. Immutable, so any thread; it borrows the names.
struct KnownClass {
  KnownClass(std::string_view class_name, std::vector<std::string_view> field_names);

  std::string_view name;
  std::vector<std::string_view> fields;
  std::string definition;
};

}  // namespace tandem::hessian
