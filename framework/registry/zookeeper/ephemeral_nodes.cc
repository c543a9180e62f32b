#include "framework/registry/zookeeper/ephemeral_nodes.h"

#include <utility>

#include "framework/discovery/names.h"
#include "framework/registry/zookeeper/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::zookeeper {
namespace {

using Kind = ZkClient::Query::Kind;
using Mode = ZkClient::Mode;

// ZooKeeper gives all the names in a folder or none, which is too much for each of many providers.
constexpr int kMostNamesToSweep = 500;

}  // namespace

absl::Status CreateWithParents(ZkClient& client, const std::string& path, const std::string& data,
                               Mode mode) {
  absl::Status created = client.Create(path, data, mode);
  if (!absl::IsNotFound(created) || ParentOf(path).empty()) return created;
  created = CreateWithParents(client, ParentOf(path), "", Mode::kPersistent);
  return created.ok() || absl::IsAlreadyExists(created) ? client.Create(path, data, mode) : created;
}

// A node that was there before us is a leftover. But whoever took it from this very session is
// alive, and would take it again without end; it is ours again when that one lets go.
bool EphemeralNodes::Claim::InPlace(int64_t session) const {
  if (!node->exists) return false;
  return node->content.owner == session ? node->content.data == data : held_by == session;
}

absl::Status EphemeralNodes::Hold(ZkClient& client, const std::string& path,
                                  const std::string& data, const std::string* container) {
  sessions_.insert(client.session());
  Claim& claim = claims_[path];
  claim.data = data;
  if (claim.node == nullptr) claim.node = cache_.Data(path);
  TANDEM_RETURN_IF_ERROR(cache_.Refresh(client));
  TANDEM_RETURN_IF_ERROR(claim.node->refusal);
  absl::Status written;
  if (!claim.InPlace(client.session())) {
    written = WriteStatus("write", path, Write(client, claim, container));
    // The copy is read again at once, so that no later step acts on what was there before.
    cache_.MarkStale(claim.node);
    if (!absl::IsUnavailable(written)) written.Update(cache_.Refresh(client));
  }
  if (written.ok()) claim.held_by = client.session();
  claim.checked = claim.node->generation;
  if (written.ok() && !claim.InPlace(client.session())) {
    return absl::AbortedError(Cat(QuotePath(path), " was deleted at once"));
  }
  return written;
}

absl::Status EphemeralNodes::Write(ZkClient& client, Claim& claim, const std::string* container) {
  const std::string& path = claim.node->query.path;
  const ZkClient::Reply& now = claim.node->content;
  if (claim.node->exists) {
    return now.owner == client.session() ? client.Set(path, claim.data, now.version)
                                         : client.Replace(path, claim.data, now.version);
  }
  if (container == nullptr) return CreateWithParents(client, path, claim.data, Mode::kEphemeral);
  absl::Status made = CreateWithParents(client, ParentOf(path), *container, Mode::kContainer);
  if (!made.ok() && !absl::IsAlreadyExists(made)) return made;
  return client.Create(path, claim.data, Mode::kEphemeral);
}

absl::Status EphemeralNodes::Release(ZkClient& client, const std::string& path) {
  claims_.erase(path);
  const ZkClient::Reply node = client.Read({.kind = Kind::kExists, .path = path});
  if (absl::IsUnavailable(node.status)) return node.status;
  if (!node.status.ok() || !sessions_.contains(node.owner)) return absl::OkStatus();
  const absl::Status deleted = client.Delete(path, node.version);
  return absl::IsNotFound(deleted) ? absl::OkStatus() : WriteStatus("delete", path, deleted);
}

absl::Status EphemeralNodes::DeleteLeftovers(ZkClient& client, const std::string& path,
                                             const Url& provider) {
  Claim& claim = claims_.at(path);
  const int64_t started = TimestampOf(provider);
  if (claim.swept || started == 0) return absl::OkStatus();
  const std::string folder = ParentOf(path);
  ZkClient::Reply names = client.Read({.kind = Kind::kExists, .path = folder});
  if (names.child_count >= 2 && names.child_count <= kMostNamesToSweep) {
    names = client.Read({.kind = Kind::kChildren, .path = folder});
  }
  if (absl::IsUnavailable(names.status)) return names.status;

  const std::string identity = IdentityOf(provider);
  for (const std::string& name : names.children) {
    const absl::StatusOr<Url> sibling = FromNodeName(name);
    if (!sibling.ok() || IdentityOf(*sibling) != identity) continue;
    if (TimestampOf(*sibling) == 0 || TimestampOf(*sibling) >= started) continue;
    const std::string leftover = Cat(folder, "/", name);
    const ZkClient::Reply node = client.Read({.kind = Kind::kExists, .path = leftover});
    const bool foreign = node.owner != 0 && !sessions_.contains(node.owner);
    absl::Status status = foreign ? client.Delete(leftover, node.version) : node.status;
    if (absl::IsUnavailable(status)) return status;
  }
  claim.swept = true;
  return absl::OkStatus();
}

bool EphemeralNodes::TakeLoss(const ZkClient& client) {
  bool lost = false;
  for (auto& [path, claim] : claims_) {
    if (std::exchange(claim.checked, claim.node->generation) == claim.node->generation) continue;
    lost = lost || (claim.held_by == client.session() && !claim.InPlace(client.session()));
  }
  return lost;
}

absl::Status WriteStatus(std::string_view verb, const std::string& path, const absl::Status& why) {
  if (why.ok() || absl::IsUnavailable(why)) return why;
  // Another client wrote the node, or its parent, since we read it.
  const bool lost_race = absl::IsAlreadyExists(why) || absl::IsNotFound(why);
  return {lost_race ? absl::StatusCode::kAborted : why.code(),
          Cat("cannot ", verb, " ", QuotePath(path), ": ", why.message())};
}

}  // namespace tandem::zookeeper
