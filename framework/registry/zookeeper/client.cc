#include "framework/registry/zookeeper/client.h"

#include <dirent.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <latch>
#include <mutex>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/base/thread_set.h"

namespace tandem::zookeeper {
namespace {

// A server answers a request beyond its jute.maxbuffer, 1 MiB, by closing the connection.
constexpr size_t kMaxRequestBytes = 1'000'000;
constexpr int kTooLarge = 1;  // beside the C client's errors, which are negative

absl::Status StatusOf(int code) {
  switch (code) {
    case ZOK:
      return absl::OkStatus();
    case kTooLarge:
      return absl::InvalidArgumentError(
          Cat("too large; the limit is ", kMaxRequestBytes, " bytes"));
    case ZNONODE:
      return absl::NotFoundError("no such node");
    case ZNODEEXISTS:
      return absl::AlreadyExistsError("the node exists");
    case ZBADVERSION:
      return absl::AbortedError("the node has changed");
    case ZNOAUTH:
    case ZINVALIDACL:
      return absl::PermissionDeniedError("not allowed; check the registry's username and password");
    case ZCONNECTIONLOSS:
    case ZOPERATIONTIMEOUT:
    case ZSESSIONEXPIRED:
    case ZSESSIONMOVED:
    case ZINVALIDSTATE:
    case ZAUTHFAILED:
    case ZCLOSING:
    case ZTHROTTLEDOP:
    case ZMARSHALLINGERROR:
    case ZSYSTEMERROR:
      return absl::UnavailableError(zerror(code));
    default:
      return absl::FailedPreconditionError(zerror(code));
  }
}

// The C client drops credentials that it is given between two attempts to connect. The next attempt
// follows at once, unless it has reached the end of its list.
bool AddCredentials(zhandle_t* zk, const std::string& digest) {
  const int size = static_cast<int>(digest.size());
  for (int tries = 0; tries < 10; ++tries) {
    const int code = zoo_add_auth(zk, "digest", digest.data(), size, nullptr, nullptr);
    if (code != ZINVALIDSTATE) return code == ZOK;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

// The C client aborts if it cannot start its two threads. This tries two more than that, because a
// thread still counts against the limit for a moment after it has been joined.
absl::Status TryThreads() {
  const ThreadSet threads;
  std::latch tried(1);
  absl::Status status;
  for (int i = 0; i < 4 && status.ok(); ++i) {
    status = threads.Start([&] {
      NameThisThread("zk-trial", 1);
      tried.wait();
    });
  }
  tried.count_down();
  threads.Join(kNever);
  return status;
}

}  // namespace

// Requests that are awaited together. Completions run on the C client's thread.
struct ZkClient::Batch {
  struct Slot {
    Batch* batch = nullptr;
    Reply* reply = nullptr;
  };

  Batch(Wakeup& to_wake, size_t size) : wakeup(to_wake), replies(size), left(size) {
    for (Reply& reply : replies) slots.push_back({.batch = this, .reply = &reply});
  }

  static void Finish(const void* context, int code, const Stat* stat, Reply reply = {}) {
    reply.status = StatusOf(code);
    if (code == ZOK && stat != nullptr) {
      reply.version = stat->version;
      reply.owner = stat->ephemeralOwner;
      reply.child_count = stat->numChildren;
    }
    const Slot& slot = *static_cast<const Slot*>(context);
    Wakeup& wakeup = slot.batch->wakeup;
    const std::lock_guard lock(wakeup.mu);
    *slot.reply = std::move(reply);
    if (--slot.batch->left == 0) wakeup.changed.notify_all();
  }

  static void OnData(int code, const char* data, int size, const Stat* stat, const void* slot) {
    Reply reply;
    if (code == ZOK && size > 0) reply.data.assign(data, static_cast<size_t>(size));
    Finish(slot, code, stat, std::move(reply));
  }
  static void OnChildren(int code, const String_vector* names, const void* slot) {
    Reply reply;
    if (code == ZOK && names != nullptr && names->count > 0) {
      reply.children.assign(names->data, names->data + names->count);
    }
    Finish(slot, code, nullptr, std::move(reply));
  }
  static void OnStat(int code, const Stat* stat, const void* slot) { Finish(slot, code, stat); }
  static void OnDone(int code, const void* slot) { Finish(slot, code, nullptr); }
  static void OnCreated(int code, const char* /*path*/, const void* slot) { OnDone(code, slot); }
  static void OnCreated2(int code, const char* /*path*/, const Stat* /*stat*/, const void* slot) {
    OnDone(code, slot);
  }

  Wakeup& wakeup;
  std::vector<Reply> replies;  // guarded by wakeup.mu
  size_t left;                 // guarded by wakeup.mu
  std::vector<Slot> slots;
  std::array<zoo_op_result_t, 2> results{};  // of a transaction
};

struct ZkClient::Handle {
  static void OnEvent(zhandle_t* /*zk*/, int type, int state, const char* path, void* context) {
    Handle& self = *static_cast<Handle*>(context);
    self.wakeup->Raise([&] {
      if (type != ZOO_SESSION_EVENT) return self.changes.push_back(path);
      const bool was = std::exchange(self.state.connected, state == ZOO_CONNECTED_STATE);
      if (self.state.connected && !was) ++self.state.connections;
      if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) {
        self.state.ended = true;
        self.closable = After(absl::Milliseconds(100));
      }
    });
  }

  std::shared_ptr<Wakeup> wakeup;
  zhandle_t* zk = nullptr;
  const ACL_vector* acl = &ZOO_OPEN_ACL_UNSAFE;
  // Doubles each time it runs out, so that a slow server is still usable.
  std::chrono::seconds patience{2};
  // The C client may still complete these: the unanswered, and those that met ZMARSHALLINGERROR,
  // which can come after it has queued the completion.
  std::vector<std::unique_ptr<Batch>> abandoned;

  State state;                       // guarded by wakeup->mu
  std::vector<std::string> changes;  // guarded by wakeup->mu
  Deadline closable;                 // guarded by wakeup->mu
};

absl::StatusOr<std::unique_ptr<ZkClient>> ZkClient::Open(const std::string& addresses,
                                                         const std::string& digest,
                                                         absl::Duration session,
                                                         std::shared_ptr<Wakeup> wakeup) {
  TANDEM_RETURN_IF_ERROR(TryThreads());
  auto handle = std::make_unique<Handle>();
  handle->wakeup = std::move(wakeup);

  // The C client's two threads take the name of the one that starts them.
  std::array<char, 16> own_name{};
  pthread_getname_np(pthread_self(), own_name.data(), own_name.size());
  NameThisThread("zk-client", 1);
  handle->zk = zookeeper_init2(addresses.c_str(), Handle::OnEvent,
                               static_cast<int>(absl::ToInt64Milliseconds(session)), nullptr,
                               handle.get(), 0, [](const char* /*log_line*/) {});
  const int error = errno;
  pthread_setname_np(pthread_self(), own_name.data());
  if (handle->zk == nullptr) return absl::ErrnoToStatus(error, "cannot start its client");

  zoo_set_servers_resolution_delay(handle->zk, -1);
  if (!digest.empty()) {
    handle->acl = &ZOO_CREATOR_ALL_ACL;
    if (!AddCredentials(handle->zk, digest)) {
      zookeeper_close(handle->zk);
      return absl::UnavailableError("no connection");
    }
  }
  return std::unique_ptr<ZkClient>(new ZkClient(std::move(handle)));
}

ZkClient::ZkClient(std::unique_ptr<Handle> handle) : handle_(std::move(handle)) {}

// Once a session has ended, the completion thread holds the last reference to it. If that thread is
// still awake, it can see zookeeper_close() begin and free the handle under it.
ZkClient::~ZkClient() {
  std::unique_lock lock(handle_->wakeup->mu);
  const Deadline closable = handle_->closable;
  lock.unlock();
  std::this_thread::sleep_until(closable);
  zookeeper_close(handle_->zk);
}

ZkClient::State ZkClient::state() const {
  const std::lock_guard lock(handle_->wakeup->mu);
  return handle_->state;
}

int64_t ZkClient::session() const { return zoo_client_id(handle_->zk)->client_id; }

// Sets close-on-exec, and has the kernel probe an idle connection: the C client's own pings would
// take a third of the session to find that the server's host has restarted. It does not give out
// its socket, so this finds it by its peer.
void ZkClient::ConfigureSocket() const {
  sockaddr_storage server{};
  socklen_t server_size = sizeof(server);
  auto* address = reinterpret_cast<sockaddr*>(&server);
  if (zookeeper_get_connected_host(handle_->zk, address, &server_size) == nullptr) return;
  DIR* files = opendir("/proc/self/fd");
  if (files == nullptr) return;
  while (const dirent* file = readdir(files)) {
    int fd = -1;
    sockaddr_storage peer{};
    socklen_t size = sizeof(peer);
    if (absl::SimpleAtoi(file->d_name, &fd) &&
        getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size) == 0 && size == server_size &&
        std::memcmp(&peer, address, size) == 0) {
      fcntl(fd, F_SETFD, FD_CLOEXEC);
      constexpr int kOn = 1;
      constexpr int kSeconds = 3;
      setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &kOn, sizeof(kOn));
      setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &kSeconds, sizeof(kSeconds));
      setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &kSeconds, sizeof(kSeconds));
    }
  }
  closedir(files);
}

std::vector<std::string> ZkClient::TakeChanges() {
  const std::lock_guard lock(handle_->wakeup->mu);
  return std::exchange(handle_->changes, {});
}

std::vector<ZkClient::Reply> ZkClient::Await(std::unique_ptr<Batch> batch) {
  Wakeup& wakeup = *handle_->wakeup;
  std::unique_lock lock(wakeup.mu);
  for (size_t before = SIZE_MAX; batch->left < before && batch->left > 0 && !wakeup.closing;) {
    before = batch->left;
    wakeup.changed.wait_for(lock, handle_->patience, [&] {
      return batch->left == 0 || wakeup.closing || !handle_->state.connected;
    });
  }
  std::erase_if(handle_->abandoned, [](const auto& earlier) { return earlier->left == 0; });
  if (batch->left == 0) return std::move(batch->replies);

  if (handle_->state.connected) {
    handle_->patience = std::min(2 * handle_->patience, std::chrono::seconds(60));
  }
  return Abandon(std::move(batch), absl::UnavailableError("no answer"));
}

std::vector<ZkClient::Reply> ZkClient::Abandon(std::unique_ptr<Batch> batch,
                                               const absl::Status& why) {
  std::vector<Reply> replies(batch->slots.size());
  for (Reply& reply : replies) reply.status = why;
  handle_->abandoned.push_back(std::move(batch));
  return replies;
}

std::vector<ZkClient::Reply> ZkClient::Read(std::span<const Query> queries) {
  if (queries.empty()) return {};
  auto batch = std::make_unique<Batch>(*handle_->wakeup, queries.size());
  for (size_t i = 0; i < queries.size(); ++i) {
    const char* path = queries[i].path.c_str();
    const int watch = queries[i].watch ? 1 : 0;
    const Batch::Slot* slot = &batch->slots[i];
    if (queries[i].path.size() > kMaxRequestBytes) {
      Batch::OnDone(kTooLarge, slot);
      continue;
    }
    int code = ZOK;
    switch (queries[i].kind) {
      case Query::Kind::kData:
        code = zoo_aget(handle_->zk, path, watch, Batch::OnData, slot);
        break;
      case Query::Kind::kChildren:
        code = zoo_aget_children(handle_->zk, path, watch, Batch::OnChildren, slot);
        break;
      case Query::Kind::kExists:
        code = zoo_aexists(handle_->zk, path, watch, Batch::OnStat, slot);
        break;
    }
    if (code == ZMARSHALLINGERROR) return Abandon(std::move(batch), StatusOf(code));
    if (code != ZOK) Batch::OnDone(code, slot);
  }
  return Await(std::move(batch));
}

ZkClient::Reply ZkClient::Read(const Query& query) {
  return std::move(Read(std::span(&query, 1)).front());
}

absl::Status ZkClient::Unwatch(std::span<const Query> queries) {
  if (queries.empty()) return absl::OkStatus();
  // The C client declares a pointer to the completion, but calls it as the completion itself.
  auto* const on_done = reinterpret_cast<void_completion_t*>(&Batch::OnDone);
  auto batch = std::make_unique<Batch>(*handle_->wakeup, queries.size());
  for (size_t i = 0; i < queries.size(); ++i) {
    const ZooWatcherType type =
        queries[i].kind == Query::Kind::kChildren ? ZWATCHTYPE_CHILD : ZWATCHTYPE_DATA;
    const Batch::Slot* slot = &batch->slots[i];
    if (queries[i].path.size() > kMaxRequestBytes) {
      Batch::OnDone(kTooLarge, slot);
      continue;
    }
    const int code = zoo_aremove_all_watches(handle_->zk, queries[i].path.c_str(), type,
                                             /*local=*/0, on_done, slot);
    if (code == ZMARSHALLINGERROR) return Abandon(std::move(batch), StatusOf(code)).front().status;
    if (code != ZOK) Batch::OnDone(code, slot);
  }
  for (const Reply& reply : Await(std::move(batch))) {
    if (absl::IsUnavailable(reply.status)) return reply.status;
  }
  return absl::OkStatus();
}

template <class Send>
absl::Status ZkClient::Write(const std::string& path, const std::string& data, Send send) {
  if (path.size() + data.size() > kMaxRequestBytes) return StatusOf(kTooLarge);
  auto batch = std::make_unique<Batch>(*handle_->wakeup, 1);
  const int code = send(batch->slots.data());
  if (code == ZMARSHALLINGERROR) return Abandon(std::move(batch), StatusOf(code)).front().status;
  if (code != ZOK) return StatusOf(code);
  return Await(std::move(batch)).front().status;
}

absl::Status ZkClient::Create(const std::string& path, const std::string& data, Mode mode) {
  return Write(path, data, [&](const Batch::Slot* slot) {
    const int size = static_cast<int>(data.size());
    if (mode == Mode::kContainer) {
      return zoo_acreate2(handle_->zk, path.c_str(), data.data(), size, handle_->acl, ZOO_CONTAINER,
                          Batch::OnCreated2, slot);
    }
    return zoo_acreate(handle_->zk, path.c_str(), data.data(), size, handle_->acl,
                       mode == Mode::kEphemeral ? ZOO_EPHEMERAL : ZOO_PERSISTENT, Batch::OnCreated,
                       slot);
  });
}

absl::Status ZkClient::Set(const std::string& path, const std::string& data, int32_t version) {
  return Write(path, data, [&](const Batch::Slot* slot) {
    return zoo_aset(handle_->zk, path.c_str(), data.data(), static_cast<int>(data.size()), version,
                    Batch::OnStat, slot);
  });
}

absl::Status ZkClient::Delete(const std::string& path, int32_t version) {
  return Write(path, "", [&](const Batch::Slot* slot) {
    return zoo_adelete(handle_->zk, path.c_str(), version, Batch::OnDone, slot);
  });
}

absl::Status ZkClient::Replace(const std::string& path, const std::string& data, int32_t version) {
  return Write(path, data, [&](const Batch::Slot* slot) {
    std::array<zoo_op_t, 2> steps{};
    zoo_delete_op_init(&steps.front(), path.c_str(), version);
    zoo_create_op_init(&steps.back(), path.c_str(), data.data(), static_cast<int>(data.size()),
                       handle_->acl, ZOO_EPHEMERAL, nullptr, 0);
    return zoo_amulti(handle_->zk, static_cast<int>(steps.size()), steps.data(),
                      slot->batch->results.data(), Batch::OnDone, slot);
  });
}

}  // namespace tandem::zookeeper
