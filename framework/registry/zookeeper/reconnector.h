#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "framework/discovery/backoff.h"
#include "framework/registry/zookeeper/client.h"
#include "framework/registry/zookeeper/settings.h"
#include "framework/registry/zookeeper/wakeup.h"
#include "spi/base/clock.h"
#include "tandem/logging.h"

namespace tandem::zookeeper {

// Keeps a ZkClient connected. It resolves the servers' names while there is no connection, and
// starts a new session when the old one has expired, or cannot get or keep a connection.
// Owner: the store. Threads: the store's.
class Reconnector {
 public:
  Reconnector(const Settings& settings, std::shared_ptr<Wakeup> wakeup, LogSink log);

  // Does what is due without waiting for the network, and returns when more will be.
  Deadline Poll();

  // As of the last Poll(). Null unless connected.
  ZkClient* client() const { return connected_ ? client_.get() : nullptr; }
  const absl::Status& outage_reason() const { return outage_reason_; }

 private:
  struct Lookup;

  void NoteState();
  void CountConnections(int connections);
  void Resolve();
  void Dial();
  void ReportOutage(absl::Status why);

  const Settings& settings_;
  const std::shared_ptr<Wakeup> wakeup_;
  const LogSink log_;

  std::string addresses_;
  std::shared_ptr<Lookup> lookup_;  // shared with its thread, which nothing waits for
  Deadline next_lookup_;
  Backoff lookups_;

  std::unique_ptr<ZkClient> client_;
  bool connected_ = false;
  int connections_ = 0;       // of `client_`
  int last_confirmed_ = 0;    // the last of those that was seen alive
  int rapid_reconnects_ = 0;  // in a row, each soon after the one before
  Deadline rapid_until_;
  int failed_dials_ = 0;
  int refused_dials_ = 0;
  Deadline give_up_;  // on `client_`, while it is not connected
  Deadline next_dial_;

  absl::Status outage_reason_;
  bool outage_logged_ = false;
};

}  // namespace tandem::zookeeper
