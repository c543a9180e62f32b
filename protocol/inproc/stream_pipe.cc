#include "protocol/inproc/stream_pipe.h"

#include <array>
#include <cstring>
#include <utility>

#include "protocol/message/outgoing_message.h"
#include "protocol/message/parse.h"
#include "spi/base/status_macros.h"

namespace tandem {

// A message is its size, as this machine holds one, and then its bytes.
class StreamPipe::Wire final : public CallStream::Wire {
 public:
  Wire(std::shared_ptr<StreamPipe> pipe, std::shared_ptr<Executor> pool, const Exchange& exchange)
      : pipe_(std::move(pipe)),
        pool_(std::move(pool)),
        loop_(exchange.loop()),
        context_(exchange.context()) {}

  absl::StatusOr<std::string> Encode(const google::protobuf::Message& message,
                                     bool /*compress*/) const override {
    const internal::OutgoingMessage outgoing(message);
    TANDEM_ASSIGN_OR_RETURN(const size_t size, outgoing.Measure());
    std::string bytes(sizeof(size) + size, '\0');
    std::memcpy(bytes.data(), &size, sizeof(size));
    outgoing.WriteTo(bytes.data() + sizeof(size));
    return bytes;
  }

  absl::StatusOr<bool> Decode(std::string_view& messages,
                              google::protobuf::Message& message) const override {
    size_t size = 0;
    std::memcpy(&size, messages.data(), sizeof(size));
    const std::string_view bytes = messages.substr(sizeof(size), size);
    messages.remove_prefix(sizeof(size) + size);
    TANDEM_RETURN_IF_ERROR(ParseMessage(std::array{bytes}, message));
    return false;
  }

  void Wake() override { std::shared_ptr(pipe_)->Pump(); }
  void Resume(Task task) override { context_->handler().Resume(*loop_, pool_, std::move(task)); }

 private:
  const std::shared_ptr<StreamPipe> pipe_;
  const std::shared_ptr<Executor> pool_;
  const std::shared_ptr<EventLoop> loop_;
  const std::shared_ptr<ChannelContext> context_;
};

absl::StatusOr<std::shared_ptr<StreamPipe>> StreamPipe::Open(const End& consumer,
                                                             const End& provider,
                                                             const Exchange& exchange) {
  auto pipe = std::make_shared<StreamPipe>();
  pipe->consumer_ = consumer.stream;
  pipe->provider_ = provider.stream;
  provider.stream->Attach(std::make_shared<Wire>(pipe, provider.pool, exchange));
  if (!consumer.stream->Attach(std::make_shared<Wire>(pipe, consumer.pool, exchange))) {
    pipe->provider_.reset();
    return absl::FailedPreconditionError("a stream cannot start again once messages have passed");
  }
  pipe->Pump();
  return pipe;
}

void StreamPipe::Close(absl::AnyInvocable<void()> then) {
  after_close_ = std::move(then);
  closing_.store(true);
  Pump();
}

void StreamPipe::Pump() {
  if (wakes_.fetch_add(1) > 0) return;
  do {
    if (provider_ != nullptr) MoveMessages();
  } while (wakes_.fetch_sub(1) > 1);
}

void StreamPipe::MoveMessages() {
  const auto move = [](CallStream& from, CallStream& to) {
    CallStream::Output output = from.TakeOutput();
    if (!output.messages.empty()) to.Deliver(std::move(output.messages));
    if (output.last) to.EndInput();
  };
  if (closing_.load()) {
    move(*std::exchange(provider_, nullptr), *std::exchange(consumer_, nullptr));
    return std::exchange(after_close_, nullptr)();
  }
  if (provider_->wants_input()) move(*consumer_, *provider_);
  if (consumer_->wants_input()) move(*provider_, *consumer_);
}

}  // namespace tandem
