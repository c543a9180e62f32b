#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <span>

#include "test/fault/verdict.h"

namespace tandem::test {

// What became of each call, by its number. The consumer and all providers map the same memory, so
// what a provider notes outlasts kill -9.
// Owner: main(). Threads: any.
class Ledger {
 public:
  // Counting is relaxed, or it would order the threads and hide their races from ThreadSanitizer.
  class Count {
   public:
    int Add() { return value_.fetch_add(1, std::memory_order_relaxed) + 1; }
    int value() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint8_t> value_;
  };

  struct Entry {
    Count runs;
    Count ends;
    Count successes;
    Count idempotent;
  };

  // Returns a descriptor that child processes inherit. Only the entries in use take memory.
  static int Create(int64_t calls) {
    const int fd = memfd_create("ledger", 0);
    Require(fd >= 0 && ftruncate(fd, calls * sizeof(Entry)) == 0, "cannot make the ledger");
    return fd;
  }

  explicit Ledger(int fd) : fd_(fd) {
    struct stat file = {};
    Require(fstat(fd, &file) == 0, "cannot find the ledger");
    void* memory = mmap(nullptr, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    Require(memory != MAP_FAILED, "cannot map the ledger");
    entries_ = {static_cast<Entry*>(memory), file.st_size / sizeof(Entry)};
  }
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;
  ~Ledger() {
    munmap(entries_.data(), entries_.size_bytes());
    close(fd_);
  }

  int fd() const { return fd_; }

  Entry& operator[](int64_t call) const {
    if (call < 0 || call >= std::ssize(entries_)) Fail("the ledger has no call ", call);
    return entries_[call];
  }

 private:
  const int fd_;
  std::span<Entry> entries_;
};

}  // namespace tandem::test
