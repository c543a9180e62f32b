#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/cli/command.h"
#include "tandem/url.h"

namespace tandem::cli {

// What the tool uses of an admin port's /api/status. None of its text is escaped.
struct AdminStatus {
  struct LiveChange {
    // As "threads=64 outranks the configured 16".
    std::string ToString() const;

    std::string key;
    std::string value;
    std::string configured;  // the value that it outranks
  };
  struct Pool {
    std::string name;
    std::string type;
    std::string most_threads;
    std::string queues;        // empty if there is no set queue
    bool limits_known = true;  // or else those two are only what was passed to a user's pool
    std::vector<LiveChange> live;
    uint64_t busy = 0;
    uint64_t waiting = 0;
    uint64_t completed = 0;
    uint64_t refused = 0;
  };
  // Totals since the application began.
  struct Method {
    std::string side;
    std::string service;
    std::string name;
    std::string pool;
    uint64_t in_progress = 0;
    uint64_t ended = 0;
    uint64_t failed = 0;  // in any way but a refusal
    uint64_t refused = 0;
    uint64_t expired = 0;
    uint64_t late = 0;
    std::vector<uint64_t> wait;  // a count for each of `bounds_ms`, and one for the rest
    std::vector<uint64_t> run;
    double run_sum_ms = 0;
    double longest_ms = 0;
  };
  struct Call {
    std::string service;
    std::string method;
    std::string pool;
    double age_ms = 0;
    uint64_t thread = 0;
  };
  struct Holder {
    std::string service;
    std::string method;
    std::string pool;
    uint64_t threads = 0;
    double oldest_ms = 0;
  };
  struct Finding {
    std::string level;
    std::string title;
    std::string text;
  };
  struct Incident {
    std::string title;
    std::string summary;
    bool ongoing = false;
    absl::Time start;
    absl::Time end;      // the time of the status, while it is ongoing
    uint64_t calls = 0;  // that it affected
  };
  struct Export {
    std::string service;
    std::string address;
    bool registered = false;
    std::string listing;
  };

  // As "offline", or "offline, not yet withdrawn".
  std::string State() const;

  std::string application;
  uint64_t pid = 0;
  absl::Time start;
  absl::Time time;
  double uptime_ms = 0;
  bool online = false;
  bool stopping = false;
  std::vector<double> bounds_ms;
  std::vector<Pool> pools;
  std::vector<Method> methods;
  std::vector<Call> running;  // the oldest of `running_total`
  uint64_t running_total = 0;
  std::vector<Holder> holders;
  std::vector<Finding> findings;    // the worst first
  std::vector<Incident> incidents;  // the newest first
  std::string health_json;          // these two as the port sent them
  std::string incidents_json;
  std::vector<std::string> notes;
  std::vector<Export> exports;
  std::map<std::string, bool> registries;  // whether each is connected
};

// Asks an admin port. Its errors carry their exit codes. Owner: a command. Threads: the main one.
class AdminClient {
 public:
  // --token-file and --timeout, for Usage.
  std::vector<Option> Options();

  // Checks `address` and the flags, and reads the token. It connects to nothing.
  absl::Status Prepare(const std::string& address);
  absl::StatusOr<absl::Duration> timeout() const;

  absl::StatusOr<AdminStatus> GetStatus() const;
  absl::Status Post(std::string_view path, const std::string& json) const;

 private:
  struct Reply;

  // A POST, unless `body` is empty.
  absl::StatusOr<Reply> Ask(std::string_view path, const std::string& body) const;
  absl::Status NotAnAdminPort(std::string_view why) const;

  std::string token_file_;
  std::string timeout_;
  Url url_;
  std::string token_;
};

}  // namespace tandem::cli
