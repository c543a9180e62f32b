#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tandem/discovery.h"

namespace tandem::test {

// A registry in memory, written against the public header alone. All stores that it opens share its
// content. Threads: any.
class MemoryRegistry final : public StoreFactory,
                             public std::enable_shared_from_this<MemoryRegistry> {
 public:
  struct Content {
    std::map<std::string, std::shared_ptr<const Url>> urls;                   // by their text
    std::map<std::string, std::shared_ptr<const ServiceInstance>> instances;  // by InstanceKey()
    // By "mapping/<interface>", "metadata/<application>/<revision>" and "config/<group>/<key>".
    std::map<std::string, std::string> texts;

    bool away = false;
    uint64_t epoch = 1;
    absl::Status read_refusal;
    // Each write that has succeeded, as "+url", "-instance", "+mapping" and so on.
    std::vector<std::string> journal;
    // Runs before each write, with its name in the journal, and may refuse it.
    std::function<absl::Status(const std::string& write, Content&)> before_write;
  };

  static std::string InstanceKey(const ServiceInstance& instance);

  absl::StatusOr<std::unique_ptr<Store>> Open(const Url& url, StoreContext context) override;

  void Change(const std::function<void(Content&)>& change);
  Content content() const;

  bool hides_disabled = false;  // set before the first Open()

  void SetAway(bool away);
  // Comes back from an outage with nothing.
  void Wipe();

 private:
  class Connection;

  mutable std::mutex mu_;  // guards the rest
  Content content_;
  std::vector<std::function<void()>> wakes_;
};

}  // namespace tandem::test
