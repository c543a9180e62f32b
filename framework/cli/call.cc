// `tandem call`.

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "framework/cli/target.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/raw_stream.h"

namespace tandem::cli {
namespace {

using google::protobuf::Message;

constexpr const char* kFooter = R"(Examples:
  tandem call tri://127.0.0.1:50051 SayHello '{"name":"Ada"}'
  tandem call dubbo://127.0.0.1:20880 SayHello @ada.json --proto greeter.proto
  tandem call zookeeper://127.0.0.1:2181 com.shop.OrderService/findOrder '[7]'

The types come from --proto, or else from a tri:// provider's reflection. With
neither it is a generic call, whose JSON is the array of the Java arguments.
A stream has one message on each line, and its requests are read from standard
input unless they are given.

Exit codes: 0 done; 1 a file cannot be read; 2 wrong usage or JSON; 4 no provider
can be reached; 5 the call failed.)";

class Call final : public Command {
 public:
  Usage Describe() override {
    return {"call", "Call a method, with JSON in and out", kFooter, target_.Options(), &json_};
  }

  absl::StatusOr<ExitCode> Run() override {
    TANDEM_RETURN_IF_ERROR(target_.Resolve());
    CallOptions options = target_.call_options();
    options.KeepReplyHeaders(headers_).KeepReplyAttachments(attachments_);
    const bool streams = target_.method().client_streaming() || target_.method().server_streaming();
    const absl::Status outcome = streams ? Stream(options) : Unary(options);
    for (const Attachments* all : {&headers_, &attachments_}) {
      for (const auto& [key, value] : *all) {
        if (target_.verbose()) PrintNote(Cat("attached to the reply: ", key, "=", value));
      }
    }
    TANDEM_RETURN_IF_ERROR(outcome);
    return ExitCode::kDone;
  }

 private:
  absl::Status Unary(const CallOptions& options) {
    TANDEM_ASSIGN_OR_RETURN(const std::unique_ptr<Message> request, target_.ReadRequest());
    TANDEM_RETURN_IF_ERROR(target_.Connect());
    const std::unique_ptr<Message> reply = target_.NewReply();
    TANDEM_RETURN_IF_ERROR(ExitWith(
        ExitCode::kPeerError,
        target_.reference()->CallAndWait(target_.method().index(), *request, options, *reply)));
    return Print(*reply);
  }

  absl::Status Stream(const CallOptions& options) {
    const bool uploads = target_.method().client_streaming();
    TANDEM_ASSIGN_OR_RETURN(const std::unique_ptr<Message> request,
                            uploads ? target_.ParseRequest("") : target_.ReadRequest());
    const std::string source = target_.input().empty() ? "-" : target_.input();
    TANDEM_ASSIGN_OR_RETURN(Input lines, Input::Open(uploads ? source : ""));
    TANDEM_RETURN_IF_ERROR(target_.Connect());
    const std::shared_ptr<internal::RawStream> stream =
        internal::Stub(target_.reference())
            .Open(target_.method().index(), *request, *target_.NewReply(), options);

    absl::Status sent;
    std::jthread sender([&](const std::stop_token& stop) {
      if (uploads) sent = Send(lines, *stream, stop);
      if (!sent.ok()) stream->Abort(absl::CancelledError("the caller's input failed"));
    });
    const absl::Status printed = PrintAll(*stream);
    if (!printed.ok()) stream->Abort(absl::CancelledError("the caller's output failed"));
    stream->Block(internal::RawStream::Step::kFinish);
    const absl::Status outcome = stream->Finish();
    sender.request_stop();
    sender.join();
    TANDEM_RETURN_IF_ERROR(sent);
    TANDEM_RETURN_IF_ERROR(printed);
    return ExitWith(ExitCode::kPeerError, outcome);
  }

  absl::Status Send(Input& lines, internal::RawStream& stream, const std::stop_token& stop) const {
    for (int64_t number = 1;; ++number) {
      TANDEM_ASSIGN_OR_RETURN(const std::optional<std::string> line, lines.ReadLine(stop));
      if (!line) break;
      if (absl::StripAsciiWhitespace(*line).empty()) continue;
      const absl::StatusOr<std::unique_ptr<Message>> request = target_.ParseRequest(*line);
      if (!request.ok()) {
        return absl::InvalidArgumentError(Cat("line ", number, ": ", request.status().message()));
      }
      stream.Block(internal::RawStream::Step::kWrite);
      if (!stream.Write(**request)) break;
    }
    stream.CloseWrites();
    return absl::OkStatus();
  }

  absl::Status PrintAll(internal::RawStream& stream) const {
    while (true) {
      const std::unique_ptr<Message> reply = target_.NewReply();
      stream.Block(internal::RawStream::Step::kRead);
      if (!stream.Read(*reply)) return absl::OkStatus();
      TANDEM_RETURN_IF_ERROR(Print(*reply));
    }
  }

  absl::Status Print(const Message& reply) const {
    TANDEM_ASSIGN_OR_RETURN(const std::string json, target_.ToJson(reply));
    return WriteStandardOutput(ShowJson(json, !json_ && !target_.method().server_streaming()));
  }

  Attachments headers_;
  Attachments attachments_;
  Target target_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeCall() { return std::make_unique<Call>(); }

}  // namespace tandem::cli
