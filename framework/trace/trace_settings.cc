#include "framework/trace/trace_settings.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/config/entry.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem {
namespace {

constexpr double kDubboProbability = 0.1;
constexpr int64_t kMostSpans = 1'000'000;
constexpr std::string_view kHeaderKey = "tracing-exporter.otlp-config.headers";

// A variable or a key, and its value. It is unset if that is empty.
struct Given {
  explicit operator bool() const { return !value.empty(); }
  Given Or(const Given& weaker) const { return *this ? *this : weaker; }

  std::string name = {};  // for messages
  std::string value = {};
};

std::vector<std::string> Split(std::string_view list) {
  std::vector<std::string> items;
  for (const absl::string_view item : absl::StrSplit(AbslView(list), ',', absl::SkipWhitespace())) {
    items.emplace_back(config::Trim(StdView(item)));
  }
  return items;
}

std::vector<std::string> Words(const Given& list) {
  return Split(absl::AsciiStrToLower(list.value));
}

// "a = b%20c" is "a" and "b c".
std::optional<std::pair<std::string, std::string>> ParsePair(std::string_view item) {
  const size_t equals = item.find('=');
  if (equals == 0 || equals == std::string_view::npos) return std::nullopt;
  return std::pair(PercentDecode(config::Trim(item.substr(0, equals))),
                   PercentDecode(config::Trim(item.substr(equals + 1))));
}

// Whether both HTTP and gRPC can carry it, and neither gives it a meaning of its own.
bool IsSendable(std::string_view name, std::string_view value) {
  static constexpr auto kReserved =
      std::to_array<std::string_view>({"connection", "host", "keep-alive", "proxy-connection", "te",
                                       "transfer-encoding", "upgrade"});
  const auto in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && std::ranges::all_of(name, in_name) &&
         std::ranges::count(kReserved, name) == 0 && !name.starts_with("content-") &&
         !name.starts_with("grpc-") && !name.starts_with("tri-") &&
         std::ranges::all_of(value, absl::ascii_isprint);
}

// Fills `collector` and `path`, or returns false.
bool ParseEndpoint(std::string_view text, OtlpSettings& otlp) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos || !std::ranges::all_of(text, absl::ascii_isgraph)) {
    return false;
  }
  const std::string scheme = absl::AsciiStrToLower(AbslView(text.substr(0, scheme_end)));
  text.remove_prefix(scheme_end + 3);
  const std::string_view authority = text.substr(0, text.find_first_of("/?"));
  const absl::StatusOr<Url> url = Url::Parse(Cat(scheme, "://", authority));
  if ((scheme != "http" && scheme != "https") || !url.ok() || url->host().empty() ||
      authority.find_first_of("@%") != std::string_view::npos ||
      (url->has_port() && url->port() == 0)) {
    return false;
  }
  otlp.collector = *url;
  if (!url->has_port()) otlp.collector.SetPort(otlp.tls() ? 443 : 80);
  otlp.path = text.substr(authority.size());
  if (!otlp.path.starts_with('/')) otlp.path.insert(0, "/");
  return true;
}

void AppendTracesPath(std::string& path) {
  const size_t end = std::min(path.find('?'), path.size());
  path.insert(end, path[end - 1] == '/' ? "v1/traces" : "/v1/traces");
}

class SettingsReader {
 public:
  SettingsReader(const Environment& environment, Settings keys, std::vector<std::string>& warnings)
      : environment_(environment), keys_(std::move(keys)), warnings_(warnings) {
    if (const Given endpoint = OtlpKey("endpoint"); endpoint && !Key("enabled")) {
      Warn(endpoint.name, " has no effect without dubbo.tracing.enabled=true");
    }
    if (!Flag(Key("enabled"))) keys_.clear();
  }

  TracePolicy ReadPolicy() {
    TracePolicy policy;
    if (!keys_.empty()) policy.ratio = Ratio(Key("sampling.probability"), kDubboProbability);
    const std::string sampler =
        Choice(Variable("OTEL_TRACES_SAMPLER"),
               {"always_on", "always_off", "traceidratio", "parentbased_always_on",
                "parentbased_always_off", "parentbased_traceidratio"},
               keys_.empty() ? "parentbased_always_on" : "dubbo.tracing.sampling.probability");
    if (!sampler.starts_with("dubbo.")) {
      policy.parent_based = sampler.starts_with("parentbased_");
      policy.ratio = sampler.ends_with("_off") ? 0 : 1;
      if (sampler.ends_with("ratio")) policy.ratio = Ratio(Variable("OTEL_TRACES_SAMPLER_ARG"), 1);
    }

    std::vector<std::string> formats =
        Choices(Variable("OTEL_PROPAGATORS"), {"tracecontext", "baggage", "b3", "b3multi", "none"});
    if (formats.empty()) formats = {Choice(Key("propagation.type"), {"w3c", "b3"}, "w3c")};
    policy.w3c = Has(formats, "tracecontext") || Has(formats, "w3c");
    policy.b3_single = Has(formats, "b3");
    policy.b3_multi = Has(formats, "b3multi");
    return policy;
  }

  absl::StatusOr<std::optional<OtlpSettings>> ReadOtlp(std::string_view application) {
    if (!IsExportAskedFor()) return std::nullopt;
    OtlpSettings otlp;
    TANDEM_ASSIGN_OR_RETURN(const bool usable, ReadEndpoint(otlp));
    if (!usable) return std::nullopt;
    TANDEM_RETURN_IF_ERROR(ReadTlsFiles(otlp));
    ReadHeaders(otlp);
    otlp.gzip = Choice(Otlp("COMPRESSION").Or(OtlpKey("compression-method")), {"none", "gzip"},
                       "none") == "gzip";
    otlp.timeout = Timeout(Otlp("TIMEOUT"), JavaDuration(OtlpKey("timeout"), otlp.timeout));

    otlp.delay = Millis(Variable("OTEL_BSP_SCHEDULE_DELAY"), otlp.delay);
    otlp.batch_timeout = Timeout(Variable("OTEL_BSP_EXPORT_TIMEOUT"), otlp.batch_timeout);
    otlp.max_queue = Count(Variable("OTEL_BSP_MAX_QUEUE_SIZE"), otlp.max_queue);
    otlp.max_batch =
        std::min(Count(Variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), otlp.max_batch), otlp.max_queue);

    ReadResource(application, otlp);
    // The other words in this list are for other instrumentation.
    const std::vector<std::string> opted = Words(Variable("OTEL_SEMCONV_STABILITY_OPT_IN"));
    otlp.conventions = {.old = Has(opted, "rpc/dup") || !Has(opted, "rpc"),
                        .stable = Has(opted, "rpc/dup") || Has(opted, "rpc")};
    return otlp;
  }

 private:
  using Names = std::initializer_list<std::string>;

  static bool Has(const auto& words, std::string_view word) {
    return std::ranges::count(words, word) > 0;
  }

  bool IsExportAskedFor() {
    if (Flag(Variable("OTEL_SDK_DISABLED"))) return false;
    if (const Given exporters = Variable("OTEL_TRACES_EXPORTER")) {
      return Has(Choices(exporters, {"otlp", "none"}), "otlp");
    }
    if (const Given zipkin = Key("tracing-exporter.zipkin-config.endpoint")) {
      Warn(zipkin.name, " has no effect: Tandem exports only over OTLP; set ",
           "dubbo.tracing.tracing-exporter.otlp-config.endpoint");
    }
    return Otlp("ENDPOINT") || OtlpKey("endpoint");
  }

  // An endpoint may hold a secret, so no message quotes it.
  absl::StatusOr<bool> ReadEndpoint(OtlpSettings& otlp) {
    Given endpoint = Otlp("ENDPOINT").Or(OtlpKey("endpoint"));
    const bool from_dubbo = endpoint && !Otlp("ENDPOINT");
    const Given protocol = Otlp("PROTOCOL");
    if (absl::EqualsIgnoreCase(protocol.value, "http/json")) {
      Warn(protocol.name, "=http/json is not supported; using http/protobuf");
    } else {
      otlp.grpc = Choice(protocol, {"grpc", "http/protobuf"},
                         from_dubbo ? "grpc" : "http/protobuf") == "grpc";
    }

    if (!endpoint) endpoint.value = Cat("http://localhost:", otlp.grpc ? 4317 : 4318);
    if (otlp.grpc && !absl::StrContains(endpoint.value, "://")) {
      endpoint.value.insert(0, Flag(Otlp("INSECURE")) ? "http://" : "https://");
    }
    if (ParseEndpoint(endpoint.value, otlp)) {
      if (!Variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")) AppendTracesPath(otlp.path);
      return true;
    }
    const std::string problem =
        Cat(endpoint.name, " must be a URL such as https://collector:4318, without a login");
    if (absl::StartsWithIgnoreCase(endpoint.value, "https")) {
      return absl::InvalidArgumentError(problem);
    }
    Warn(problem, "; no spans are exported");
    return false;
  }

  absl::Status ReadTlsFiles(OtlpSettings& otlp) const {
    const Given ca = Otlp("CERTIFICATE");
    const Given cert = Otlp("CLIENT_CERTIFICATE");
    const Given key = Otlp("CLIENT_KEY");
    if (const Given file = ca.Or(cert).Or(key); file && !otlp.tls()) {
      return absl::InvalidArgumentError(
          Cat(file.name, " needs an https endpoint; without one nothing is encrypted"));
    }
    if (cert.value.empty() != key.value.empty()) {
      return absl::InvalidArgumentError(
          Cat(cert.name, " and ", key.name, " must be given together"));
    }
    otlp.ca = ca.value;
    otlp.cert = cert.value;
    otlp.key = key.value;
    return absl::OkStatus();
  }

  // A mistyped name may hold part of the value, so messages show neither.
  void ReadHeaders(OtlpSettings& otlp) {
    const auto add = [&](std::string_view where, std::string name, std::string_view value) {
      absl::AsciiStrToLower(&name);
      value = config::Trim(value);
      if (IsSendable(name, value)) {
        otlp.headers[name] = value;
      } else {
        Warn(where, " is left out: a header needs a name of letters, digits and -_. that is not ",
             "the protocol's own, and a value of printable ASCII");
      }
    };
    if (const Given list = Otlp("HEADERS")) {
      int position = 0;
      for (const std::string& item : Split(list.value)) {
        const auto [name, value] = ParsePair(item).value_or(std::pair("", ""));
        add(Cat("item ", ++position, " of ", list.name), name, value);
      }
      return;
    }
    for (const auto& [key, setting] : keys_) {
      if (!key.starts_with(kHeaderKey)) continue;
      add(Cat(setting.origin, ": one of dubbo.tracing.", kHeaderKey),
          key.substr(std::min(kHeaderKey.size() + 1, key.size())), setting.value);
    }
  }

  void ReadResource(std::string_view application, OtlpSettings& otlp) {
    const Given list = Variable("OTEL_RESOURCE_ATTRIBUTES");
    for (const std::string& item : Split(list.value)) {
      const auto pair = ParsePair(item);
      if (!pair) {
        Warn(list.name, " is ignored, since ", Quote(item), " is not key=value");
        otlp.resource.clear();
        break;
      }
      otlp.resource[pair->first] = pair->second;
    }
    std::string& service = otlp.resource["service.name"];
    if (const Given name = Variable("OTEL_SERVICE_NAME")) service = name.value;
    if (service.empty()) service = application.empty() ? "unknown_service" : application;
  }

  Given Variable(const std::string& name) const {
    const char* value = environment_(name.c_str());
    return {name, std::string(config::Trim(value != nullptr ? value : ""))};
  }
  Given Otlp(std::string_view ending) const {
    return Variable(Cat("OTEL_EXPORTER_OTLP_TRACES_", ending))
        .Or(Variable(Cat("OTEL_EXPORTER_OTLP_", ending)));
  }
  Given Key(std::string_view name) const {
    const auto found = keys_.find(name);
    if (found == keys_.end()) return {};
    return {Cat(found->second.origin, ": dubbo.tracing.", name), found->second.value};
  }
  Given OtlpKey(std::string_view name) const {
    return Key(Cat("tracing-exporter.otlp-config.", name));
  }

  // Each of these gives `fallback` if `given` is unset or unreadable.

  std::string Choice(const Given& given, Names choices, std::string fallback) {
    std::string word = absl::AsciiStrToLower(given.value);
    if (Has(choices, word)) return word;
    Reject(given, Cat("one of ", absl::StrJoin(choices, ", ")), fallback);
    return fallback;
  }

  bool Flag(const Given& given) { return Choice(given, {"true", "false"}, "false") == "true"; }

  double Ratio(const Given& given, double fallback) {
    double ratio = 0;
    if (absl::SimpleAtod(given.value, &ratio) && ratio >= 0 && ratio <= 1) return ratio;
    Reject(given, "a number from 0 to 1", Cat(fallback));
    return fallback;
  }

  size_t Count(const Given& given, size_t fallback) {
    size_t count = 0;
    if (absl::SimpleAtoi(given.value, &count) && count >= 1 && count <= kMostSpans) return count;
    Reject(given, Cat("a whole number from 1 to ", kMostSpans), Cat(fallback));
    return fallback;
  }

  absl::Duration Millis(const Given& given, absl::Duration fallback) {
    if (uint32_t ms = 0; absl::SimpleAtoi(given.value, &ms)) return absl::Milliseconds(ms);
    Reject(given, "a whole number of milliseconds", Cat(absl::ToInt64Milliseconds(fallback)));
    return fallback;
  }

  // 0 means no limit.
  absl::Duration Timeout(const Given& given, absl::Duration fallback) {
    const absl::Duration timeout = Millis(given, fallback);
    return timeout == absl::ZeroDuration() ? absl::InfiniteDuration() : timeout;
  }

  // As Spring reads one: "10s", "PT10S", or milliseconds.
  absl::Duration JavaDuration(const Given& given, absl::Duration fallback) {
    std::string text = absl::AsciiStrToLower(given.value);
    if (text.starts_with("pt")) text.erase(0, 2);
    if (std::ranges::all_of(text, absl::ascii_isdigit)) text += "ms";
    absl::Duration duration;
    if (absl::ParseDuration(text, &duration) && duration > absl::ZeroDuration()) return duration;
    Reject(given, "a duration such as 10s", absl::FormatDuration(fallback));
    return fallback;
  }

  // The words of a list that are among `choices`.
  std::vector<std::string> Choices(const Given& list, Names choices) {
    std::vector<std::string> words = Words(list);
    std::erase_if(words, [&](const std::string& word) {
      if (Has(choices, word)) return false;
      Warn(Quote(word), " in ", list.name, " has no effect; Tandem has ",
           absl::StrJoin(choices, ", "));
      return true;
    });
    return words;
  }

  void Reject(const Given& given, std::string_view allowed, std::string_view fallback) {
    if (given) Warn(given.name, "=", Quote(given.value), " is not ", allowed, "; using ", fallback);
  }
  void Warn(const auto&... pieces) { warnings_.push_back(Cat(pieces...)); }

  const Environment& environment_;
  Settings keys_;  // empty unless they enable tracing
  std::vector<std::string>& warnings_;
};

}  // namespace

absl::StatusOr<TraceSettings> ReadTraceSettings(const Environment& environment,
                                                const Settings& keys, std::string_view application,
                                                std::vector<std::string>& warnings) {
  SettingsReader reader(environment, keys, warnings);
  TraceSettings settings{.policy = reader.ReadPolicy(), .otlp = {}};
  TANDEM_ASSIGN_OR_RETURN(settings.otlp, reader.ReadOtlp(application));
  return settings;
}

}  // namespace tandem
