#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "framework/config/config.h"
#include "framework/monitor/monitor.h"
#include "spi/meter/figures.h"

namespace tandem {

class MetricStore;

// An application at one moment. Its secrets are masked already.
struct Report {
  // The last two are a change that the registry has not confirmed.
  enum class Listing : uint8_t { kNotListed, kListed, kNotYetListed, kNotYetWithdrawn };

  struct Port {
    std::string address;
    int connections = 0;
  };
  struct Registry {
    std::string address;
    bool connected = false;
  };
  struct Export {
    std::string service;
    std::string address;  // with the scheme
    Listing listing = Listing::kNotListed;
    Settings settings;

    bool registered() const {
      return listing == Listing::kListed || listing == Listing::kNotYetWithdrawn;
    }
  };
  struct Provider {
    std::string address;  // with the scheme
    std::string state;    // "up", "down" or "set aside", which is the published word for ejected
    int weight = 0;
    int active = 0;
  };
  struct Consumer {
    std::string service;
    std::string address;  // of its providers or its registry, with the scheme
    bool stale = false;   // whether it keeps providers that are no longer listed
    std::vector<Provider> providers;
    Settings settings;
  };

  std::string application;
  absl::Time started;
  bool online = false;  // from Online() or Run() until Offline() or the stop
  bool stopping = false;
  Settings settings;
  std::vector<std::string> notes;  // what needs a restart, and why the last refresh failed
  std::vector<PoolFigures> pools;
  std::vector<MethodFigures> methods;
  std::vector<RunningCall> running;  // the oldest first
  std::vector<Holder> holders;
  Monitor::Findings monitored;
  std::vector<Port> ports;
  int consumer_connections = 0;
  uint64_t spans_exported = 0;
  uint64_t spans_dropped = 0;
  std::vector<Registry> registries;
  std::vector<Export> exports;
  std::vector<Consumer> consumers;
  MetricStore* metrics = nullptr;  // the program's own, which only a scrape reads
};

// What the admin port may do to its application. Threads: any.
class Controls {
 public:
  // These never wait for a worker, a registry or a change of settings.
  virtual Report Describe() = 0;
  virtual Charts DrawHistory(std::chrono::seconds length) = 0;
  virtual std::vector<NotableCalls> Notable() = 0;
  virtual bool ready() = 0;
  // As Application::SetPool().
  virtual absl::Status SetPool(std::string_view name, std::string_view settings) = 0;

  // These may take seconds, and so must not run on an event loop.
  virtual absl::Status Online() = 0;
  virtual absl::Status Offline() = 0;
  virtual absl::Status Refresh() = 0;

 protected:
  ~Controls() = default;
};

}  // namespace tandem
