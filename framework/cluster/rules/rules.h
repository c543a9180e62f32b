#pragma once

#include <memory>
#include <vector>

#include "framework/cluster/rules/subset_router.h"
#include "tandem/url.h"

namespace tandem {

class Configurator;

// The registry's rules for one consumer or one export, at one moment. A value type.
//
// `self` below is its own URL: its host (and port, for a provider), and `interface`,
// `group`, `version`, `application` and `side` among its parameters.
struct Rules {
  // What holds without a registry: tagged providers get only the calls with their tag.
  static Rules Default();

  // `self` after the configurators that do not single out providers.
  Url ConfigureSelf(const Url& self) const;
  // One of a consumer's providers, after the configurators that apply to that pair.
  Url ConfigureProvider(const Url& self, Url provider) const;
  // The `actives` and `connections` that those configurators give the consumer for that provider.
  Url::Parameters LimitsFor(const Url& self, Url provider) const;

  Routers routers;                                                 // in the order that they run
  std::vector<std::shared_ptr<const Configurator>> configurators;  // the weakest first
};

}  // namespace tandem
