#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tandem::test {

// A real registry, and what can go wrong with it. A `mark` tells one process's entries from all
// others.
// Owner: the test. Threads: the test's.
class FaultyRegistry {
 public:
  enum class Side : uint8_t { kProviders, kConsumer };

  // `name` is "zookeeper" or "nacos".
  static std::unique_ptr<FaultyRegistry> Start(std::string_view name, uint64_t seed);

  virtual ~FaultyRegistry() = default;

  // Without a query.
  virtual std::string url(Side side) const = 0;
  virtual void AwaitEntry(Side side, std::string_view mark) = 0;

  // Makes the registry forget that process, and perhaps the others of its side. Returns when it is
  // back.
  virtual void Drop(Side side, std::string_view mark) = 0;
  // Returns when it serves again.
  virtual void Restart() = 0;
};

}  // namespace tandem::test
