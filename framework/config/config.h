#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "tandem/url.h"

namespace tandem {

struct Setting {
  std::string value;
  std::string origin;  // as "app.yaml:12" or "DUBBO_PROTOCOL_THREADS"
  bool for_unknown_method = false;

  bool operator==(const Setting&) const = default;
};
using Settings = std::map<std::string, Setting, std::less<>>;

bool IsLoopback(std::string_view host);

// What the configuration file, the configuration center and the environment say, checked. A value
// type.
class Config {
 public:
  // An entry of the configuration center.
  struct Document {
    std::string name;  // for messages; the text is YAML if it ends in .yaml or .yml
    std::string text;
    // Otherwise it is from a registry, which is trusted only with how calls are made and served.
    bool trusted = true;
  };

  // Says nothing.
  Config();

  // Reads, weakest first: the file at `path`, unless that is empty, the files of its active
  // profiles, the documents of `center`, and the environment.
  static absl::StatusOr<Config> Load(const std::string& path,
                                     std::span<const Document> center = {});

  // The application's own settings, over those that its code gives in `own`. The keys are "name",
  // "registry" (whole URLs with '|' between them), "config-center" and "metadata-report" (a URL
  // each), "shutdown.wait" (milliseconds), "admin" (host:port) and "admin.token". One that is
  // missing or empty means none.
  Settings ForApplication(Settings own) const;

  // The URL parameters that replace those of an export at `url`, a method's as "Method.key". The
  // keys "host" and "port" stand for where it listens.
  Settings ForExport(const Url& url, const google::protobuf::ServiceDescriptor& service) const;
  // What looks meant for that export and does not apply to it, a line each.
  std::vector<std::string> WarningsForExport(
      const Url& url, const google::protobuf::ServiceDescriptor& service) const;
  // The parameters of a consumer. The key "url" stands for its addresses.
  Settings ForRefer(const Url& url, const google::protobuf::ServiceDescriptor& service) const;

  // The keys below "dubbo.tracing.", without that and as Dubbo spells them. Their values are not
  // checked, and those of headers are secrets.
  Settings ForTracing() const;

  // What was read and has no effect, a line each.
  std::vector<std::string> warnings() const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace tandem
