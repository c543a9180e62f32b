#include "protocol/service/serialization_choice.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "protocol/java/mapping.h"
#include "protocol/service/service_key.h"
#include "spi/base/text.h"
#include "tandem/serialization.h"

namespace tandem {
namespace {

using google::protobuf::ServiceDescriptor;

constexpr std::string_view kPreferKey = "prefer.serialization";
constexpr std::string_view kKey = Serialization::kExtensionKey;

bool SuitsFastjson2(const ServiceDescriptor& service) {
  if (!java::ServiceMapping::IsDeclared(service)) return &service == GenericService();
  const auto mapping = java::ServiceMapping::Of(service);
  return mapping.ok() && (*mapping)->suits_fastjson2();
}

std::vector<std::string> NamesIn(const Url& url, std::string_view key) {
  return absl::StrSplit(AbslView(url.Get(key).value_or("")), absl::ByAnyChar(", "),
                        absl::SkipEmpty());
}

}  // namespace

bool SendsObjects(const ServiceDescriptor& service) {
  return &service == GenericService() || java::ServiceMapping::IsDeclared(service);
}

std::string_view OfferedSerializations(const ServiceDescriptor& service) {
  return SuitsFastjson2(service) ? "hessian2,fastjson2" : "hessian2";
}

// One that asks for protobuf, or for an extension of its own, means it.
void AdoptSerialization(const Url& provider, const ServiceDescriptor& service, Url& consumer) {
  const std::string_view own = consumer.Get(kKey).value_or("hessian2");
  if (!SendsObjects(service) || (own != "hessian2" && own != "fastjson2")) return;
  for (const std::string_view key : {kPreferKey, kKey}) {
    for (const std::string& name : NamesIn(provider, key)) {
      const bool usable = name == "hessian2" || (name == "fastjson2" && SuitsFastjson2(service));
      if (usable && !consumer.Get(key)) consumer.Set(key, name);
    }
  }
}

Url WithChosenSerialization(Url consumer, const ServiceDescriptor& service,
                            const ExtensionRegistry& extensions) {
  for (const std::string& name : NamesIn(consumer, kPreferKey)) {
    if (extensions.Get<Serialization>(name).ok() &&
        (name != "fastjson2" || SendsObjects(service))) {
      return consumer.Set(kKey, name);
    }
  }
  return consumer;
}

}  // namespace tandem
