#include "remoting/dispatch/channel_event_runnable.h"

#include <utility>

#include "remoting/dispatch/all_channel_handler.h"
#include "spi/base/exception.h"
#include "spi/base/text.h"

namespace tandem {

ChannelEventRunnable::ChannelEventRunnable(AllChannelHandler& handler, EventSource& channel,
                                           Event event)
    : handler_(handler), channel_(channel.shared_from_this()), event_(std::move(event)) {
  if (const auto* message = std::get_if<Received>(&event_)) {
    weight_ += (*message)->info.bytes;
    is_request_ = (*message)->is_request();
  }
  channel.AddBacklog(weight_);
  if (handler.observer() != nullptr && !std::holds_alternative<Disconnected>(event_)) {
    channel.event_order().Hold();
  }
}

void ChannelEventRunnable::Run() noexcept {
  channel_->RemoveBacklog(weight_);
  std::visit([this](auto& event) { Handle(event); }, event_);
}

void ChannelEventRunnable::Refuse(const absl::Status& why) noexcept {
  channel_->RemoveBacklog(weight_);
  std::get<Received>(event_)->Refuse(why);
}

std::string_view ChannelEventRunnable::RequestMethod() const noexcept {
  return is_request_ ? std::get<Received>(event_)->RequestMethod() : std::string_view();
}

Deadline ChannelEventRunnable::RequestDeadline() noexcept {
  return is_request_ ? std::get<Received>(event_)->RequestDeadline() : kNever;
}

Attachments ChannelEventRunnable::RequestAttachments() noexcept {
  return is_request_ ? std::get<Received>(event_)->RequestAttachments() : Attachments();
}

void ChannelEventRunnable::Finish() noexcept {
  if (waits_for_memory_) channel_->HoldRequest(std::move(std::get<Received>(event_)));
  const bool last = std::holds_alternative<Disconnected>(event_);
  // Dropping a message publishes its reply.
  if (auto* const message = std::get_if<Received>(&event_)) message->reset();
  if (!last) handler_.EventEnded(*channel_);
  delete this;
}

void ChannelEventRunnable::Handle(Connected& /*event*/) {
  EnsureConnected(/*wait=*/false);
  handler_.LifecycleEventEnded();
}

void ChannelEventRunnable::Handle(Disconnected& /*event*/) {
  Notify([&](ChannelHandler& observer) { observer.Disconnected(*channel_); }, false);
  handler_.LifecycleEventEnded();
}

void ChannelEventRunnable::Handle(Received& message) {
  // Pausing reads cannot hold back requests that were read already, and their replies may be large.
  waits_for_memory_ = is_request_ && !channel_->MayStartRequest();
  if (waits_for_memory_) return;
  if (handler_.observer() != nullptr && !std::exchange(message->announced, true)) {
    EnsureConnected(/*wait=*/true);
    Notify([&](ChannelHandler& observer) { observer.Received(*channel_, message->info); }, true);
  }
  message->postponed = false;
  message->Run();
  waits_for_memory_ = message->postponed;
}

void ChannelEventRunnable::Handle(Sent& message) {
  Notify([&](ChannelHandler& observer) { observer.Sent(*channel_, message); }, false);
}

void ChannelEventRunnable::Handle(Caught& error) {
  Notify([&](ChannelHandler& observer) { observer.Caught(*channel_, error); }, false);
}

void ChannelEventRunnable::EnsureConnected(bool wait) {
  channel_->event_order().EnsureConnected(
      [&] { Notify([&](ChannelHandler& observer) { observer.Connected(*channel_); }, true); },
      wait);
}

void ChannelEventRunnable::Notify(absl::FunctionRef<void(ChannelHandler&)> notify,
                                  bool may_raise_caught) {
  try {
    notify(*handler_.observer());
  } catch (...) {
    const absl::Status error =
        absl::UnknownError(Cat("the channel handler threw: ", DescribeCurrentException()));
    may_raise_caught ? handler_.Caught(*channel_, error) : handler_.Warn(*channel_, error);
  }
}

}  // namespace tandem
