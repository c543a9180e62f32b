#pragma once

// What Dubbo keeps in ZooKeeper: the paths, the names of nodes and the JSON of an instance.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/registry/zookeeper/settings.h"
#include "tandem/discovery.h"
#include "tandem/url.h"

namespace tandem::zookeeper {

// `category` is "providers", "consumers", "configurators" or "routers".
std::string CategoryPath(const Settings& settings, std::string_view interface,
                         std::string_view category);
std::string MappingPath(const Settings& settings, std::string_view interface);
std::string InstancesPath(const Settings& settings, std::string_view application);
std::string MetadataPath(const Settings& settings, std::string_view application,
                         std::string_view revision);
std::string ConfigPath(const Settings& settings, std::string_view group, std::string_view key);

std::string ParentOf(const std::string& path);
// A path for a message. Of a URL in it, only the scheme, the address and the path remain.
std::string QuotePath(std::string_view path);

// A URL as the name of a node, without its user and password.
std::string ToNodeName(const Url& url);
// A provider's URL, or a rule's, which need not have a port. An error quotes no parameter.
absl::StatusOr<Url> FromNodeName(std::string_view name, bool is_rule = false);

// An instance as the name of a node, and as its data in Curator's format.
std::string ToNodeName(const ServiceInstance& instance);
std::string ToNodeData(const ServiceInstance& instance);
absl::StatusOr<ServiceInstance> FromNodeData(std::string_view json);

}  // namespace tandem::zookeeper
