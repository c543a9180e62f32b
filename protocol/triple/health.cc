#include "protocol/triple/health.h"

#include <utility>

#include "protocol/codec/json_request.h"
#include "protocol/triple/builtin.pb.h"
#include "protocol/triple/framing.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

using builtin::HealthReply;

// `name` is empty for the port itself, a name of a service, or "group/path:version".
absl::Status FindService(const ExportTable& exports, std::string_view name) {
  if (name.empty() || exports.Find(name) != nullptr) return absl::OkStatus();
  WantedService wanted{.name = name};
  if (const size_t colon = name.find(':'); colon != std::string_view::npos) {
    wanted.version = ServiceKey::NormalVersion(name.substr(colon + 1));
    wanted.name = name = name.substr(0, colon);
  }
  // A group and a path may each have slashes of their own.
  std::shared_ptr<const ServiceVariants> variants = exports.Find(name);
  for (const size_t slash : {name.find('/'), name.rfind('/')}) {
    if (variants != nullptr || slash == std::string_view::npos) break;
    wanted.group = name.substr(0, slash);
    wanted.name = name.substr(slash + 1);
    variants = exports.Find(wanted.name);
  }
  return ChooseEndpoint(variants.get(), wanted).status();
}

class HealthWatch final : public BuiltinStream {
 public:
  HealthWatch(Parts parts, std::string name)
      : BuiltinStream(std::move(parts)), name_(std::move(name)) {}

 private:
  // A watcher that is behind with its reading is told only the latest state.
  void Proceed() override {
    if (!Ready(CallStream::Step::kWrite)) return;
    SetAlarm(changed_, exports().NextChange());
    if (FindService(exports(), name_).ok()) return Report(HealthReply::SERVING);
    if (reported_ == HealthReply::SERVING) return Report(HealthReply::NOT_SERVING);
    if (reported_ == HealthReply::UNKNOWN) Report(HealthReply::SERVICE_UNKNOWN);
  }

  void OnLeaving() override { Report(HealthReply::NOT_SERVING); }

  void Report(HealthReply::Status status) {
    if (std::exchange(reported_, status) == status) return;
    HealthReply reply;
    reply.set_status(status);
    messages().Write(reply);
  }

  const std::string name_;
  HealthReply::Status reported_ = HealthReply::UNKNOWN;
  Alarm changed_;
};

}  // namespace

Response AnswerHealthCheck(const RequestHead& head, std::string_view body,
                           const ExportTable& exports, bool leaving) {
  if (!head.is_grpc() && body.size() > kLargestBuiltinRequest) {
    return JsonFailure(Cat("a health check may have ", kLargestBuiltinRequest, " bytes"), 413);
  }
  builtin::HealthRequest request;
  const absl::Status parsed = head.is_grpc()
                                  ? DecodeMessage(body, kLargestBuiltinRequest, request).status()
                                  : ParseJsonRequest(body, head.query(), nullptr, request);
  if (!parsed.ok()) return head.Failure(parsed);

  if (const absl::Status found = FindService(exports, request.service()); !found.ok()) {
    Response response = head.Failure(absl::NotFoundError(found.message()));
    if (head.is_grpc()) response.trailers.emplace_back(kKnowsAllServicesKey, "1");
    return response;
  }
  HealthReply reply;
  reply.set_status(leaving ? HealthReply::NOT_SERVING : HealthReply::SERVING);
  Response response;
  response.body = head.is_grpc()
                      ? EncodeMessage(reply, false, reply.ByteSizeLong()).value()
                      : Cat(R"({"status":")", HealthReply::Status_Name(reply.status()), R"("})");
  return response;
}

std::shared_ptr<BuiltinStream> MakeHealthWatch(BuiltinStream::Parts parts, std::string name) {
  return std::make_shared<HealthWatch>(std::move(parts), std::move(name));
}

}  // namespace tandem::triple
