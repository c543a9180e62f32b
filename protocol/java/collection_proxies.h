#pragma once

// The collections that Hessian writes as an object with arrays in it.

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace tandem::java {

inline constexpr std::string_view kEnumSet = "java.util.EnumSet";
inline constexpr std::string_view kNaturalOrder = "com.google.common.collect.NaturalOrdering";

struct CollectionProxy {
  // By the class that Hessian writes; null if that is no proxy.
  static const CollectionProxy* InHessian(std::string_view class_name);
  // By the class of a collection, of which Guava has several for each. An EnumSet's has its enum
  // after it, as in "java.util.EnumSet<com.shop.Tier>".
  static const CollectionProxy* For(std::string_view class_name);

  bool is_map() const { return fields[0] == "keys"; }

  std::string_view name;
  std::string_view hessian_name;
  std::span<const std::string_view> fields;  // the arrays first
};

inline constexpr std::array<std::string_view, 2> kEnumSetFields = {"objects", "type"};
inline constexpr std::array<std::string_view, 2> kSetFields = {"elements", "comparator"};
inline constexpr std::array<std::string_view, 3> kMapFields = {"keys", "values", "comparator"};

#define TANDEM_GUAVA(name) \
  "com.google.common.collect." name, "com.google.common.collect." name "$SerializedForm"
inline constexpr CollectionProxy kCollectionProxies[] = {
    {kEnumSet, "com.alibaba.com.caucho.hessian.io.EnumSetHandler", kEnumSetFields},
    {TANDEM_GUAVA("ImmutableList"), std::span(kSetFields).first(1)},
    {TANDEM_GUAVA("ImmutableSet"), std::span(kSetFields).first(1)},
    {TANDEM_GUAVA("ImmutableSortedSet"), kSetFields},
    {TANDEM_GUAVA("ImmutableMap"), std::span(kMapFields).first(2)},
    {TANDEM_GUAVA("ImmutableBiMap"), std::span(kMapFields).first(2)},
    {TANDEM_GUAVA("ImmutableSortedMap"), kMapFields},
};
#undef TANDEM_GUAVA

inline const CollectionProxy* CollectionProxy::InHessian(std::string_view class_name) {
  const auto* found =
      std::ranges::find(kCollectionProxies, class_name, &CollectionProxy::hessian_name);
  return found == std::end(kCollectionProxies) ? nullptr : found;
}

inline const CollectionProxy* CollectionProxy::For(std::string_view class_name) {
  constexpr std::string_view kGuava = "com.google.common.collect.";
  if (class_name.starts_with(kEnumSet) && class_name.ends_with('>')) return kCollectionProxies;
  if (!class_name.starts_with(kGuava)) return nullptr;
  const auto* found = std::ranges::find_if(kCollectionProxies, [&](const CollectionProxy& proxy) {
    return proxy.name.starts_with(kGuava) && class_name.ends_with(proxy.name.substr(kGuava.size()));
  });
  return found == std::end(kCollectionProxies) ? nullptr : found;
}

}  // namespace tandem::java
