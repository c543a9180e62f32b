#include "framework/admin/admin.h"

namespace tandem {

absl::StatusOr<std::unique_ptr<Admin>> Admin::Start(std::string_view /*address*/,
                                                    std::string /*token*/, Controls& /*controls*/,
                                                    std::shared_ptr<Logger> /*log*/) {
  return absl::UnimplementedError(
      "this build of Tandem lacks the admin port; install the headers of prometheus-cpp, "
      "nlohmann/json, nghttp2 and Boost, and build with -Dadmin=enabled");
}

}  // namespace tandem
