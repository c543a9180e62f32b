#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "remoting/exchange/link.h"

namespace tandem {

// The links to one provider that have the same settings, and so share a pool.
// Owner: shared by the references that use it; the last one closes the links. Threads: any.
class ExchangeClient {
 public:
  explicit ExchangeClient(std::vector<std::shared_ptr<Link>> links) : links_(std::move(links)) {}
  ~ExchangeClient() { Close(); }

  // The next link in turn, passing over those that are down while another is up.
  Link& Pick() {
    if (links_.size() == 1) return *links_.front();
    const size_t first = turn_.fetch_add(1, std::memory_order_relaxed);
    for (size_t i = 0; i < links_.size(); ++i) {
      Link& link = *links_[(first + i) % links_.size()];
      if (link.connected()) return link;
      link.Connect();
    }
    return *links_[first % links_.size()];
  }

  bool available() const { return std::ranges::any_of(links_, &Link::available); }
  size_t connections() const { return std::ranges::count_if(links_, &Link::connected); }

  void Connect() {
    for (const auto& link : links_) link->Connect();
  }

  void Close() {
    for (const auto& link : links_) link->Close();
  }

 private:
  const std::vector<std::shared_ptr<Link>> links_;
  std::atomic<size_t> turn_{0};
};

}  // namespace tandem
