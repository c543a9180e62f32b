#include "tandem/extension.h"
#include "test/spi/greeting.h"

using tandem::test::Greeting;

TANDEM_EXTENSIONS(registry) {
  return registry.Register<Greeting>("loaded", std::make_shared<Greeting>(Greeting{"from afar"}));
}
