#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "framework/discovery/metadata.h"
#include "spi/base/weak_map.h"

namespace tandem::discovery {

// The documents that this process gives out through MetadataService.
// Owner: shared by an application's sessions and that service. Threads: any.
class LocalMetadata {
 public:
  struct Revision {
    std::string application;
    Metadata services;
  };

  // It is found while the result is held, and for a while after: consumers hear late of the next.
  std::shared_ptr<const Revision> Add(const Advertisement& advertisement) {
    const std::lock_guard lock(mu_);
    if (auto known = revisions_.Find(advertisement.revision)) return known;
    auto revision = std::make_shared<const Revision>(
        Revision{advertisement.instance.application, *ParseMetadata(advertisement.document)});
    revisions_.Set(advertisement.revision, revision);
    if (latest_.size() == kMostKept) latest_.pop_front();
    return latest_.emplace_back(std::move(revision));
  }

  std::shared_ptr<const Revision> Find(const std::string& revision) const {
    const std::lock_guard lock(mu_);
    return revisions_.Find(revision);
  }

 private:
  static constexpr size_t kMostKept = 16;

  mutable std::mutex mu_;  // guards the rest
  WeakMap<std::string, const Revision> revisions_;
  std::deque<std::shared_ptr<const Revision>> latest_;
};

}  // namespace tandem::discovery
