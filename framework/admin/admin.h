#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "framework/admin/report.h"
#include "spi/log/logger.h"

namespace tandem {

// The admin port: metrics, probes, the JSON API and the status page, on threads of its own.
// Owner: the application. Destroying it closes the port and joins those threads. Threads: any.
class Admin {
 public:
  // `address` is "host:port". Fails if that is not on loopback and `token` is empty.
  static absl::StatusOr<std::unique_ptr<Admin>> Start(std::string_view address, std::string token,
                                                      Controls& controls,
                                                      std::shared_ptr<Logger> log);

  virtual ~Admin() = default;

  // With the port that was really bound.
  virtual std::string address() const = 0;
};

}  // namespace tandem
