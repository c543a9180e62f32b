#include "framework/registry/zookeeper/publisher.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "absl/strings/ascii.h"
#include "framework/registry/public_url.h"
#include "framework/registry/zookeeper/fleet.h"
#include "framework/registry/zookeeper/layout.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/url/keys.h"

namespace tandem::zookeeper {
namespace {

using Mode = Client::Mode;

// ZooKeeper gives all the names in a folder or none, which is too much for each of a large fleet.
constexpr int kMostNamesToSweep = 500;

// Another client wrote the node, or its parent, since we read it.
bool LostRace(const absl::Status& status) {
  return absl::IsAborted(status) || absl::IsAlreadyExists(status) || absl::IsNotFound(status);
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

absl::Status CreateWithParents(Client& client, const std::string& path, const std::string& data,
                               Mode mode) {
  absl::Status created = client.Create(path, data, mode);
  if (!absl::IsNotFound(created) || ParentOf(path).empty()) return created;
  created = CreateWithParents(client, ParentOf(path), "", Mode::kPersistent);
  return created.ok() || absl::IsAlreadyExists(created) ? client.Create(path, data, mode) : created;
}

absl::Status Cannot(std::string_view verb, const std::string& path, const absl::Status& why) {
  return {LostRace(why) ? absl::StatusCode::kAborted : why.code(),
          Cat("cannot ", verb, " ", QuotePath(path), ": ", why.message())};
}

Url ConsumerUrl(const Url& given, const std::string& application) {
  Url url;
  url.SetScheme("consumer").SetPath(InterfaceOf(given)).SetHost(given.host());
  if (given.scheme() != "consumer" || given.host().empty()) {
    std::array<char, 256> name{};
    url.SetHost(gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost");
  }
  if (!application.empty()) url.Set("application", application);
  for (const auto& [key, value] : given.parameters()) {
    if (!IsSecret(key, value)) url.Set(key, value);
  }
  url.Set("category", "consumers").Set("check", "false").Set("side", "consumer");
  return url.Set("pid", Cat(getpid()));
}

}  // namespace

void Publisher::AddProvider(uint64_t lease, Url url) {
  if (url.Get("application").value_or("").empty()) url.Set("application", settings_.application);
  providers_.emplace(lease, std::move(url));
  planned_ = false;
}

void Publisher::AddConsumer(uint64_t lease, const Url& url) {
  consumers_.emplace(lease, Cat(CategoryPath(settings_, InterfaceOf(url), "consumers"), "/",
                                ToNodeName(ConsumerUrl(url, settings_.application))));
  planned_ = false;
}

void Publisher::Remove(uint64_t lease) {
  if (providers_.erase(lease) + consumers_.erase(lease) > 0) planned_ = false;
}

void Publisher::Plan() {
  unlistable_ = absl::OkStatus();
  std::vector<Claim> claims;
  for (const auto& [lease, url] : providers_) {
    if (!settings_.register_interface) continue;
    claims.push_back(
        {.kind = Claim::Kind::kProvider,
         .path = Cat(CategoryPath(settings_, InterfaceOf(url), "providers"), "/", ToNodeName(url)),
         .data = ""});
  }
  if (settings_.register_instance) PlanInstances(claims);
  for (const auto& [lease, path] : consumers_) {
    claims.push_back({.kind = Claim::Kind::kConsumer, .path = path, .data = ""});
  }

  std::map<std::pair<std::string, std::string>, Claim> earlier;
  for (Claim& claim : claims_) earlier.emplace(std::pair(claim.path, claim.data), claim);
  for (Claim& claim : claims) {
    if (const auto same = earlier.find({claim.path, claim.data}); same != earlier.end()) {
      claim = same->second;
    } else {
      claim.node = mirror_.Data(claim.path);
    }
  }
  claims_ = std::move(claims);
  planned_ = true;
  retry_.Hurry();
}

void Publisher::PlanInstances(std::vector<Claim>& claims) {
  std::map<std::pair<std::string, std::string>, std::vector<const Url*>> instances;
  for (const auto& [lease, url] : providers_) {
    const std::string application(url.Get("application").value_or(""));
    if (!IsNodeName(application) || application.find(',') != std::string::npos) {
      unlistable_ = absl::InvalidArgumentError(
          Cat("application=", Quote(application), " is not allowed with register-mode=all or ",
              "instance; it must be a name without '/' or ','"));
      continue;
    }
    instances[{application, url.host()}].push_back(&url);
    claims.push_back({.kind = Claim::Kind::kMapping,
                      .path = MappingPath(settings_, InterfaceOf(url)),
                      .data = application});
  }
  if (!unlistable_.ok()) log_.Log(LogLevel::kError, settings_.name, ": ", unlistable_.message());

  auto earlier_ports = std::exchange(instance_ports_, {});
  for (const auto& [key, exports] : instances) {
    // The instance keeps its name for as long as it listens on that port.
    int port = earlier_ports[key];
    if (std::ranges::count(exports, port, &Url::port) == 0) port = exports.front()->port();
    instance_ports_[key] = port;
    const std::string& application = key.first;
    const Advertisement nodes = Advertisement::Of(application, exports, port);
    claims.push_back(
        {.kind = Claim::Kind::kHold,
         .path = Cat(MetadataPath(settings_, application, nodes.revision), "/", nodes.id),
         .data = nodes.metadata});
    claims.push_back({.kind = Claim::Kind::kInstance,
                      .path = Cat(InstancesPath(settings_, application), "/", nodes.id),
                      .data = nodes.instance});
  }
}

absl::Status Publisher::Apply(Client& client) {
  if (!planned_) Plan();
  if (sessions_.insert(client.session()).second) retry_.Hurry();
  TANDEM_RETURN_IF_ERROR(mirror_.Refresh(client));

  const bool may_retry = retry_.due();
  absl::Status refusal = unlistable_;
  bool failed = false;
  bool has_metadata = false;
  std::set<std::string> keep;
  for (Claim& claim : claims_) {
    if (claim.kind == Claim::Kind::kInstance && !has_metadata) continue;
    keep.insert(claim.path);
    if (claim.kind == Claim::Kind::kHold) has_metadata = false;
    if (claim.complained && !may_retry) continue;
    const absl::Status settled = Settle(client, claim);
    if (absl::IsUnavailable(settled)) return settled;
    if (claim.kind == Claim::Kind::kHold) has_metadata = settled.ok();
    const bool complained = std::exchange(claim.complained, !settled.ok());
    if (settled.ok()) continue;
    failed = true;
    const absl::Status why =
        claim.node->refusal.ok() ? Cannot("write", claim.path, settled) : settled;
    if (!complained) log_.Log(LogLevel::kWarning, settings_.name, ": ", why.message());
    if (claim.kind != Claim::Kind::kConsumer) refusal.Update(why);
  }
  if (may_retry) {
    const absl::Status withdrawn = Withdraw(client, keep);
    if (absl::IsUnavailable(withdrawn)) return withdrawn;
    failed = failed || !withdrawn.ok();
    refusal.Update(withdrawn);
    failed ? retry_.Fail() : retry_.Reset();
    refusal_ = refusal;
  }
  for (Claim& claim : claims_) {
    if (claim.kind != Claim::Kind::kProvider || claim.held_by == 0 || claim.swept) continue;
    if (absl::Status swept = Sweep(client, claim.path); absl::IsUnavailable(swept)) return swept;
    claim.swept = true;
  }
  return absl::OkStatus();
}

absl::Status Publisher::Settle(Client& client, Claim& claim) {
  // A whole fleet may start at once, but each of its applications wins the mapping only once.
  constexpr int kMostRaces = 20;
  absl::Status status;
  for (int race = 0; race < kMostRaces; ++race) {
    status = Write(client, claim);
    if (!LostRace(status)) break;
    mirror_.MarkStale(claim.node);
    TANDEM_RETURN_IF_ERROR(mirror_.Refresh(client));
  }
  return status;
}

absl::Status Publisher::Write(Client& client, Claim& claim) {
  const Mirror::Node& node = *claim.node;
  if (!node.refusal.ok()) return node.refusal;
  const Client::Reply& now = node.content;
  const std::string& path = claim.path;
  // The copy is read again at once, so that no later step acts on what was there before.
  const auto reread = [&](const absl::Status& written) {
    mirror_.MarkStale(claim.node);
    return written.ok() ? mirror_.Refresh(client) : written;
  };

  if (claim.kind == Claim::Kind::kMapping) {
    if (!node.exists) return reread(CreateWithParents(client, path, claim.data, Mode::kPersistent));
    const std::set<std::string> listed = SplitNames(now.data);
    if (listed.contains(std::string(absl::StripAsciiWhitespace(claim.data))))
      return absl::OkStatus();
    const std::string longer = listed.empty() ? claim.data : Cat(now.data, ",", claim.data);
    return reread(client.Set(path, longer, now.version));
  }

  const std::string none;
  const std::string& data = claim.kind == Claim::Kind::kHold ? none : claim.data;
  const bool ours = node.exists && now.owner == client.session();
  if (ours && now.data == data) {
    claim.held_by = client.session();
    return absl::OkStatus();
  }
  // A node that was there before us is a leftover. But whoever took it from this very session is
  // alive, and would take it again without end; it is ours again when that one lets go.
  if (node.exists && !ours && claim.held_by == client.session()) return absl::OkStatus();

  if (std::ranges::count(written_, path) == 0) written_.push_back(path);
  absl::Status written;
  if (ours) {
    written = client.Set(path, data, now.version);
  } else if (node.exists) {
    written = client.Replace(path, data, now.version);
  } else if (claim.kind == Claim::Kind::kHold) {
    written = CreateWithParents(client, ParentOf(path), claim.data, Mode::kContainer);
    if (written.ok() || absl::IsAlreadyExists(written)) {
      written = client.Create(path, data, Mode::kEphemeral);
    }
  } else {
    written = CreateWithParents(client, path, data, Mode::kEphemeral);
  }
  if (written.ok()) claim.held_by = client.session();
  return reread(written);
}

// Deletes what a killed process has left for the provider at `path`. Each claim does so only once,
// so an older process that is alive after all writes its node again and keeps it.
absl::Status Publisher::Sweep(Client& client, const std::string& path) const {
  using Kind = Client::Query::Kind;
  const std::string folder = ParentOf(path);
  TANDEM_ASSIGN_OR_RETURN(Url url, FromNodeName(path.substr(folder.size() + 1)));
  const Entry ours(std::move(url));
  if (ours.timestamp == 0) return absl::OkStatus();
  const Client::Reply about = client.Read({.kind = Kind::kExists, .path = folder});
  if (about.child_count < 2 || about.child_count > kMostNamesToSweep) return about.status;

  const Client::Reply names = client.Read({.kind = Kind::kChildren, .path = folder});
  for (const std::string& name : names.children) {
    absl::StatusOr<Url> sibling = FromNodeName(name);
    if (!sibling.ok()) continue;
    const Entry theirs(*std::move(sibling));
    if (theirs.identity != ours.identity) continue;
    if (theirs.timestamp == 0 || theirs.timestamp >= ours.timestamp) continue;
    const std::string leftover = Cat(folder, "/", name);
    const Client::Reply node = client.Read({.kind = Kind::kExists, .path = leftover});
    const bool foreign = node.owner != 0 && !sessions_.contains(node.owner);
    absl::Status status = foreign ? client.Delete(leftover, node.version) : node.status;
    if (absl::IsUnavailable(status)) return status;
  }
  return names.status;
}

absl::Status Publisher::Withdraw(Client& client, const std::set<std::string>& keep) {
  absl::Status outcome;
  for (size_t i = written_.size(); i-- > 0;) {
    const std::string& path = written_[i];
    if (keep.contains(path)) continue;
    const Client::Reply node = client.Read({.kind = Client::Query::Kind::kExists, .path = path});
    absl::Status status = node.status;
    if (status.ok() && sessions_.contains(node.owner)) status = client.Delete(path, node.version);
    if (absl::IsUnavailable(status)) return status;
    if (status.ok() || absl::IsNotFound(status) || !node.status.ok()) {
      written_.erase(written_.begin() + static_cast<ptrdiff_t>(i));
    } else {
      outcome.Update(Cannot("delete", path, status));
    }
  }
  return outcome;
}

}  // namespace tandem::zookeeper
