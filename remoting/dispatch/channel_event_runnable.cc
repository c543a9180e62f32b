#include "remoting/dispatch/channel_event_runnable.h"

#include <utility>

#include "remoting/dispatch/all_channel_handler.h"
#include "remoting/transport/connection.h"
#include "spi/base/exception.h"
#include "spi/base/text.h"

namespace tandem {

ChannelEventRunnable::ChannelEventRunnable(Connection& connection, Event event)
    : connection_(connection.shared_from_this()), event_(std::move(event)) {
  connection.AddBacklog(Weight());
  if (connection.handler().observer() != nullptr && !std::holds_alternative<Disconnected>(event_)) {
    connection.event_order().Hold();
  }
}

size_t ChannelEventRunnable::Weight() const {
  const auto* message = std::get_if<Received>(&event_);
  return Connection::kTaskWeight + (message != nullptr ? (*message)->info.bytes : 0);
}

bool ChannelEventRunnable::is_request() const noexcept {
  const auto* message = std::get_if<Received>(&event_);
  return message != nullptr && (*message)->is_request();
}

void ChannelEventRunnable::Run() noexcept {
  connection_->RemoveBacklog(Weight());
  std::visit([this](auto& event) { Handle(event); }, event_);
}

void ChannelEventRunnable::Refuse(const absl::Status& why) noexcept {
  connection_->RemoveBacklog(Weight());
  std::get<Received>(event_)->Refuse(why);
}

void ChannelEventRunnable::Finish() noexcept {
  const bool last = std::holds_alternative<Disconnected>(event_);
  event_ = Connected{};  // Dropping a message publishes its reply.
  if (!last) connection_->handler().EventEnded(*connection_);
  delete this;
}

void ChannelEventRunnable::Handle(Connected& /*event*/) {
  EnsureConnected(/*wait=*/false);
  connection_->handler().LifecycleEventEnded();
}

void ChannelEventRunnable::Handle(Disconnected& /*event*/) {
  Notify([&](ChannelHandler& observer) { observer.Disconnected(*connection_); }, false);
  connection_->handler().LifecycleEventEnded();
}

void ChannelEventRunnable::Handle(Received& message) {
  // Pausing reads cannot hold back requests that were read already, and their replies may be large.
  if (message->is_request()) {
    if (const absl::Status room = connection_->CheckRoomForReply(); !room.ok()) {
      return message->Refuse(room);
    }
  }
  if (connection_->handler().observer() != nullptr) {
    EnsureConnected(/*wait=*/true);
    Notify([&](ChannelHandler& observer) { observer.Received(*connection_, message->info); }, true);
  }
  message->Run();
}

void ChannelEventRunnable::Handle(Sent& message) {
  Notify([&](ChannelHandler& observer) { observer.Sent(*connection_, message); }, false);
}

void ChannelEventRunnable::Handle(Caught& error) {
  Notify([&](ChannelHandler& observer) { observer.Caught(*connection_, error); }, false);
}

void ChannelEventRunnable::EnsureConnected(bool wait) {
  connection_->event_order().EnsureConnected(
      [&] { Notify([&](ChannelHandler& observer) { observer.Connected(*connection_); }, true); },
      wait);
}

void ChannelEventRunnable::Notify(absl::FunctionRef<void(ChannelHandler&)> notify,
                                  bool may_raise_caught) {
  AllChannelHandler& handler = connection_->handler();
  try {
    notify(*handler.observer());
  } catch (...) {
    const absl::Status error =
        absl::UnknownError(Cat("the channel handler threw: ", DescribeCurrentException()));
    may_raise_caught ? handler.Caught(*connection_, error) : handler.Warn(*connection_, error);
  }
}

}  // namespace tandem
