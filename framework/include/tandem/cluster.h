#pragma once

// The extension points of a consumer that has several providers. For each call the routers narrow
// the providers down, the Cluster decides on the attempts, and a Picker says where each one goes.

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "google/protobuf/descriptor.h"
#include "tandem/invoker.h"
#include "tandem/url.h"

namespace tandem {

// One provider, as one consumer sees it.
// Owner: the consumer, which keeps it while a Picker or a call has it. Threads: any.
class Member {
 public:
  // What the provider registered, after configurator rules.
  virtual const Url& url() const = 0;

  // `weight=`, or less while the provider warms up.
  virtual int Weight(const google::protobuf::MethodDescriptor& method) const = 0;
  // This consumer's calls that are in flight there.
  virtual int Active(const google::protobuf::MethodDescriptor& method) const = 0;
  // A moving average of recent calls, or zero if there has been none.
  virtual absl::Duration Latency(const google::protobuf::MethodDescriptor& method) const = 0;

 protected:
  ~Member() = default;
};

// Balances the calls of one method over a fixed list of providers. Threads: any, several at once.
class Picker {
 public:
  using Usable = absl::FunctionRef<bool(const Member&)>;

  virtual ~Picker() = default;

  // One of the members for which `usable` is true, or null if there is none.
  virtual const Member* Pick(const ClientCall& call, Usable usable) = 0;
};

// The extension point behind `loadbalance=`. Threads: any.
class LoadBalance {
 public:
  static constexpr std::string_view kExtensionKey = "loadbalance";

  virtual ~LoadBalance() = default;

  // Called again whenever the list or a weight in it changes. `members` outlives the picker. It is
  // empty when the consumer only wants to know whether `url` is good.
  virtual absl::StatusOr<std::unique_ptr<Picker>> NewPicker(
      const Url& url, const google::protobuf::MethodDescriptor& method,
      std::span<const Member* const> members) = 0;
};

// The extension point behind `router=`, a list like `filter=`. These run after the registry's
// rules. `url` is the consumer's, with its own host. Threads: any, several at once.
class Router {
 public:
  static constexpr std::string_view kExtensionKey = "router";

  virtual ~Router() = default;

  // Whatever Route() takes from the call, apart from its method. Calls with equal keys share one
  // result until the providers change, so only this runs for every call.
  virtual std::string Key(const Url& url, const ClientCall& call) const = 0;

  // Removes the members that `call` must not go to.
  virtual void Route(const Url& url, const ClientCall& call,
                     std::vector<const Member*>& members) const = 0;
};

// A call that has been routed. If it is dropped before End(), it ends with an error.
// Owner: shared by its Cluster and its attempt. Threads: one at a time.
class ClusterCall {
 public:
  // The consumer's, after configurator rules.
  virtual const Url& url() const = 0;
  // Until End(). After an attempt it has that attempt's reply and never_ran().
  virtual ClientCall& call() = 0;
  // Those that the routers left. There may be none.
  virtual std::span<const Member* const> members() const = 0;

  // The balancer's choice among the members that have not been tried, healthy ones first. Null if
  // all have been.
  virtual const Member* Choose() = 0;
  // Makes one attempt, which has the time that is left. There may be one at a time.
  virtual void Send(const Member& member, Completion done) = 0;
  virtual void End(absl::Status outcome) = 0;

 private:
  friend class RoutedCall;  // the only implementation

  ClusterCall() = default;
  ~ClusterCall() = default;
};

// The extension point behind `cluster=`: which attempts a call gets. Threads: any, several at once.
class Cluster {
 public:
  static constexpr std::string_view kExtensionKey = "cluster";

  virtual ~Cluster() = default;

  // Ends the call, before returning or later.
  virtual void Invoke(std::shared_ptr<ClusterCall> call) = 0;
};

}  // namespace tandem
