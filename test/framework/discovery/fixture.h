#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "test/framework/discovery/memory_store.h"
#include "test/framework/registry/fixture.h"

namespace tandem::test {

using Content = MemoryRegistry::Content;

// A session with `registry`. Its `query` may name `report` as "report://".
class MemoryMember : public Member {
 public:
  MemoryMember(const std::shared_ptr<MemoryRegistry>& registry, const std::string& application,
               std::string_view query = {}, const std::shared_ptr<MemoryRegistry>& report = nullptr)
      : Member(application, query, "memory://here", {{"memory", registry}, {"report", report}}) {}
};

}  // namespace tandem::test
