// A library for LD_PRELOAD that counts what a process asks of glibc (2.36 or later) and the kernel.
// Tracing would be exact, but it slows each system call so much that batches grow and counts fall.
//
// Context switches and page faults are the kernel's own totals, from getrusage().
//
// Allocations are calls of malloc, calloc, realloc and the aligned forms, and so of operator new.
//
// System calls are calls of syscall() and of the wrappers listed below, plus an estimate of the
// futex calls that glibc makes inside:
// - one for locking a mutex that is held, and one for unlocking a mutex that has waiters;
// - one for a wait on a condition variable, and one for its wake-up unless it timed out;
// - two for a wait on a semaphore that is at zero.
// Not counted: clocks, which need no system call; what else glibc calls from inside, such as
// malloc's brk, mmap, mprotect and madvise, its arenas' locks, and starting a thread; read-write
// locks; and a second sleep on the same lock.

#include "test/bench/counts.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace tandem::bench {
namespace {

// One for each core, so that counting does not make the cores wait for each other.
struct alignas(64) Tally {
  std::atomic<uint64_t> allocations;
  std::atomic<uint64_t> futex_calls;
  std::atomic<uint64_t> other_calls;
};

constinit std::array<Tally, 64> tallies{};

void Add(std::atomic<uint64_t> Tally::* counter, uint64_t amount = 1) {
  Tally& tally = tallies[static_cast<unsigned>(sched_getcpu()) % tallies.size()];
  if (amount > 0) (tally.*counter).fetch_add(amount, std::memory_order_relaxed);
}

Counts Total() {
  Counts counts;
  for (const Tally& tally : tallies) {
    counts.allocations += tally.allocations;
    counts.futex_calls += tally.futex_calls;
    counts.system_calls += tally.other_calls;
  }
  counts.system_calls += counts.futex_calls;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  counts.context_switches = usage.ru_nvcsw + usage.ru_nivcsw;
  counts.page_faults = usage.ru_minflt + usage.ru_majflt;
  return counts;
}

[[gnu::constructor]] void ServeTotals() {
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_un address = CountsAddress(getpid());
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(listener, 1) != 0) {
    std::perror("cannot offer the counts");
    std::_Exit(EXIT_FAILURE);
  }
  std::thread([listener] {
    for (int asker = 0; (asker = accept(listener, nullptr, nullptr)) >= 0; close(asker)) {
      const Counts counts = Total();
      send(asker, &counts, sizeof counts, MSG_NOSIGNAL);
    }
  }).detach();
}

// Every function below takes at most seven integers or pointers and returns one. On a 64-bit
// machine they can therefore share one signature, and pass on words that they do not understand.
using Word = intptr_t;
static_assert(sizeof(Word) == 8);
using Function = Word (*)(Word, Word, Word, Word, Word, Word, Word);

// A static with an initializer would take a lock, which may come back here.
Function Next(std::atomic<Function>& next, const char* name) {
  if (next.load(std::memory_order_relaxed) == nullptr) {
    next = reinterpret_cast<Function>(dlsym(RTLD_NEXT, name));
  }
  return next.load(std::memory_order_relaxed);
}

template <class T>
T* As(Word word) {
  return reinterpret_cast<T*>(word);  // NOLINT(performance-no-int-to-ptr): it was a pointer.
}

// 0 if free, 1 if held, 2 if there may be waiters too.
int StateOf(Word mutex) {
  return __atomic_load_n(&As<pthread_mutex_t>(mutex)->__data.__lock, __ATOMIC_RELAXED);
}

bool IsAtZero(Word semaphore) {
  int value = 0;
  sem_getvalue(As<sem_t>(semaphore), &value);
  return value <= 0;
}

}  // namespace

// Defines the symbol `name`. `before` may look at the first argument, `a`, and `after` at `result`.
#define INTERPOSE(name, before, after)                                          \
  Word counted_##name(Word, Word, Word, Word, Word, Word, Word) __asm__(#name); \
  Word counted_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g) { \
    static constinit std::atomic<Function> next = nullptr;                      \
    before;                                                                     \
    const Word result = Next(next, #name)(a, b, c, d, e, f, g);                 \
    after;                                                                      \
    return result;                                                              \
  }
#define ALLOCATION(name) INTERPOSE(name, Add(&Tally::allocations), )
#define SYSTEM_CALL(name) INTERPOSE(name, Add(&Tally::other_calls), )
#define CONDITION_WAIT(name) \
  INTERPOSE(name, , Add(&Tally::futex_calls, static_cast<int>(result) == ETIMEDOUT ? 1 : 2))
#define SEMAPHORE_WAIT(name) INTERPOSE(name, Add(&Tally::futex_calls, IsAtZero(a) ? 2 : 0), )

// clang-format off
ALLOCATION(malloc) ALLOCATION(calloc) ALLOCATION(realloc)
ALLOCATION(aligned_alloc) ALLOCATION(memalign) ALLOCATION(posix_memalign)

SYSTEM_CALL(read) SYSTEM_CALL(readv) SYSTEM_CALL(recv) SYSTEM_CALL(recvfrom) SYSTEM_CALL(recvmsg)
SYSTEM_CALL(write) SYSTEM_CALL(writev) SYSTEM_CALL(send) SYSTEM_CALL(sendto) SYSTEM_CALL(sendmsg)
SYSTEM_CALL(__read_chk) SYSTEM_CALL(__recv_chk) SYSTEM_CALL(__poll_chk)
SYSTEM_CALL(epoll_wait) SYSTEM_CALL(epoll_pwait) SYSTEM_CALL(epoll_pwait2) SYSTEM_CALL(epoll_ctl)
SYSTEM_CALL(poll) SYSTEM_CALL(ppoll) SYSTEM_CALL(select)
SYSTEM_CALL(eventfd_read) SYSTEM_CALL(eventfd_write) SYSTEM_CALL(timerfd_settime)
SYSTEM_CALL(getsockopt) SYSTEM_CALL(setsockopt) SYSTEM_CALL(getsockname) SYSTEM_CALL(getpeername)
SYSTEM_CALL(ioctl) SYSTEM_CALL(mmap) SYSTEM_CALL(mmap64) SYSTEM_CALL(munmap) SYSTEM_CALL(madvise)
SYSTEM_CALL(nanosleep) SYSTEM_CALL(clock_nanosleep) SYSTEM_CALL(usleep) SYSTEM_CALL(sched_yield)
INTERPOSE(syscall, Add(a == SYS_futex ? &Tally::futex_calls : &Tally::other_calls), )

INTERPOSE(pthread_mutex_lock, Add(&Tally::futex_calls, StateOf(a) > 0 ? 1 : 0), )
INTERPOSE(pthread_mutex_unlock, Add(&Tally::futex_calls, StateOf(a) > 1 ? 1 : 0), )
CONDITION_WAIT(pthread_cond_wait)
CONDITION_WAIT(pthread_cond_timedwait)
CONDITION_WAIT(pthread_cond_clockwait)
SEMAPHORE_WAIT(sem_wait) SEMAPHORE_WAIT(sem_timedwait) SEMAPHORE_WAIT(sem_clockwait)
// clang-format on

}  // namespace tandem::bench
