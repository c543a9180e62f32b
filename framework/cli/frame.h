#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "framework/cli/admin_client.h"
#include "framework/cli/console.h"

namespace tandem::cli {

// One screen of `tandem top`: what is so in one status, and what has happened since an earlier one.
// A value type.
class Frame {
 public:
  struct Size {
    size_t columns = 0;
    size_t lines = 0;
  };

  // With an empty `before`, or one of another process, the interval is all of the uptime.
  Frame(const AdminStatus& before, AdminStatus now);

  std::string ToJson() const;
  // All of it, as plain text.
  std::string ToText() const;
  // In colour, with the longest tables shortened until it fits, as far as that can be done.
  std::string ToScreen(Size size) const;

 private:
  struct Section {
    std::string key;
    Table table;
    size_t most_rows = SIZE_MAX;
  };

  std::string Heading() const;
  Cell Rate(uint64_t before, uint64_t now) const;
  void AddPools(const AdminStatus& base);
  void AddMethods(const AdminStatus& base);
  void AddHolders();
  void AddOldest();

  AdminStatus now_;
  double interval_ms_ = 0;
  std::vector<Section> sections_;
};

}  // namespace tandem::cli
