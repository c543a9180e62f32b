#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "framework/registry/zookeeper/wakeup.h"

namespace tandem::zookeeper {

// One ZooKeeper session: the C client's asynchronous calls behind blocking ones, which give up when
// the server falls silent or the Wakeup is closing. The errors that callers tell apart are:
//
//   kUnavailable     no answer, so a write may or may not have happened
//   kNotFound        no such node, or no parent
//   kAlreadyExists   the node is there
//   kAborted         it has another version
//
// Any other is a refusal. Owner: the Reconnector. Threads: the store's.
class ZkClient {
 public:
  struct Query {
    enum class Kind : uint8_t { kData, kChildren, kExists };

    Kind kind = Kind::kData;
    std::string path;
    bool watch = false;  // only kExists can watch a missing node
  };

  struct Reply {
    absl::Status status;
    std::string data;
    std::vector<std::string> children;
    int32_t version = 0;
    int64_t owner = 0;        // the session of an ephemeral node
    int32_t child_count = 0;  // from kData and kExists
  };

  // The server deletes a container some time after its last child has gone.
  enum class Mode : uint8_t { kPersistent, kEphemeral, kContainer };

  struct State {
    bool connected = false;
    bool ended = false;   // for good: expired, or refused
    int connections = 0;  // how many it has made
  };

  // `addresses` are numeric, since the C client would block its threads to resolve a name. Raises
  // `wakeup` for each change of state() and each watch that fires. Fails with kUnavailable if
  // the servers that it tried first have refused it before it could take `digest`.
  static absl::StatusOr<std::unique_ptr<ZkClient>> Open(const std::string& addresses,
                                                        const std::string& digest,
                                                        absl::Duration session,
                                                        std::shared_ptr<Wakeup> wakeup);

  ZkClient(const ZkClient&) = delete;
  ZkClient& operator=(const ZkClient&) = delete;
  // Ends the session if it is connected, which takes a few seconds at worst.
  ~ZkClient();

  State state() const;
  // These two need a connection.
  int64_t session() const;
  void ConfigureSocket() const;

  // The paths whose watches have fired since the last call.
  std::vector<std::string> TakeChanges();

  // Sends all before it waits for any.
  std::vector<Reply> Read(std::span<const Query> queries);
  Reply Read(const Query& query);
  // Removes the watches that these have left, in the server and in the C client. Fails only if the
  // server does not answer.
  absl::Status Unwatch(std::span<const Query> queries);

  absl::Status Create(const std::string& path, const std::string& data, Mode mode);
  absl::Status Set(const std::string& path, const std::string& data, int32_t version);
  absl::Status Delete(const std::string& path, int32_t version);
  // Puts an ephemeral node of this session in the place of another, in one transaction.
  absl::Status Replace(const std::string& path, const std::string& data, int32_t version);

 private:
  struct Batch;
  struct Handle;

  explicit ZkClient(std::unique_ptr<Handle> handle);

  template <class Send>
  absl::Status Write(const std::string& path, const std::string& data, Send send);
  std::vector<Reply> Await(std::unique_ptr<Batch> batch);
  std::vector<Reply> Abandon(std::unique_ptr<Batch> batch, const absl::Status& why);

  const std::unique_ptr<Handle> handle_;
};

}  // namespace tandem::zookeeper
