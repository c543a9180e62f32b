#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "framework/discovery/backoff.h"
#include "framework/registry/nacos/client.h"
#include "framework/registry/nacos/messages.h"
#include "spi/base/clock.h"
#include "tandem/discovery.h"

namespace tandem::nacos {

// Reads, writes and watches configs.
//
// A server writes to its database and answers from a cache, which follows a moment later. So a
// watch is read when the server says that it differs, and never because we have written.
//
// Owner: the store. Threads: the store's.
class ConfigService {
 public:
  explicit ConfigService(NacosClient& client) : client_(client) {}

  std::shared_ptr<const WatchedText> Watch(const ConfigName& config);
  // kNotFound if there is none.
  absl::StatusOr<std::string> Get(const ConfigName& config);
  absl::Status Publish(const ConfigName& config, const std::string& content);
  // kAborted unless the config is still as its watch has it.
  absl::Status CompareAndSet(const ConfigName& config, const std::string& content);

  void OnNewConnection();
  // In whichever tenant.
  void OnChange(const ConfigName& config);
  // Returns when more is due. It fails only with the connection.
  absl::StatusOr<Deadline> Poll();

 private:
  struct Listener {
    std::weak_ptr<WatchedText> watch;
    bool listening = false;  // whether the server has compared what the watch holds
    bool differs = false;
    Backoff retry;
  };

  void StopListening();
  absl::Status Listen();
  absl::Status Read(const ConfigName& config, Listener& listener);

  NacosClient& client_;
  std::map<ConfigName, Listener> listeners_;
  Deadline next_comparison_;
};

}  // namespace tandem::nacos
