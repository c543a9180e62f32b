#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "framework/discovery/lru_map.h"
#include "spi/base/thread_set.h"
#include "spi/log/logger.h"
#include "tandem/registry.h"

namespace tandem::discovery {

// The last provider lists and rules, in a file, for a start while the registry is down. A thread of
// its own writes it, at most once a second. Programs may share the file: each write keeps what the
// others have written.
// Owner: the Reconciler. Threads: the session's.
class Cache {
 public:
  using Rule = std::optional<std::string>;

  // With an empty `path` it keeps nothing.
  Cache(std::string path, Logger& log) : path_(std::move(path)), log_(log) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  // Writes what is left.
  ~Cache();

  std::optional<RegistrySession::Providers> FindProviders(const std::string& key);
  std::optional<Rule> FindRule(const std::string& name);

  // An entry stays from each Use to its Release, and afterwards until others need the room.
  void UseProviders(const std::string& key);
  void ReleaseProviders(const std::string& key);
  void UseRule(const std::string& name);
  void ReleaseRule(const std::string& name);

  void KeepProviders(const std::string& key, RegistrySession::Providers providers);
  void KeepRule(const std::string& name, Rule rule);

 private:
  struct Content {
    std::map<std::string, RegistrySession::Providers> providers;
    std::map<std::string, Rule> rules;
  };

  using FileVersion = std::pair<uint64_t, int64_t>;  // the inode, and when it was written

  void Load();
  absl::Status Restore();
  absl::StatusOr<Content> Read() const;
  absl::Status Write(const Content& content) const;
  absl::Status MergeAndWrite(std::optional<FileVersion>& written);
  void MarkChanged();
  void WriteChanges();

  const std::string path_;
  Logger& log_;
  std::once_flag loaded_;
  ThreadSet writer_;
  bool has_writer_ = false;

  std::mutex mu_;  // guards the rest
  std::condition_variable wake_;
  LruMap<RegistrySession::Providers> providers_;
  LruMap<Rule> rules_;
  bool changed_ = false;
  bool stopping_ = false;
};

}  // namespace tandem::discovery
