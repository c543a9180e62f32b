#include "framework/cluster/rules/yaml.h"

namespace tandem {

absl::StatusOr<YamlNode> YamlNode::Parse(std::string_view /*text*/) {
  return absl::UnimplementedError(
      "Tandem was built without yaml; install yaml-cpp's headers and build with -Dyaml=enabled");
}

absl::StatusOr<std::vector<YamlNode>> YamlNode::ParseAll(std::string_view text,
                                                         std::string_view /*file*/) {
  return Parse(text).status();
}

}  // namespace tandem
