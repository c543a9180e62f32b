// Makes the pool a shared object, which any Tandem program can use without being rebuilt:
//
//   TANDEM_EXTENSIONS=./libserial_pool.so greeter_provider
//   dubbo://127.0.0.1:20880?threadpool=serial

#include <memory>

#include "serial_pool.h"
#include "tandem/tandem.h"

TANDEM_EXTENSIONS(registry) {
  return registry.Register<tandem::ThreadPool>("serial", std::make_shared<SerialPool>());
}
