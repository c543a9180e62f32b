#include "protocol/call/call_stream.h"

#include <algorithm>
#include <utility>

#include "protocol/call/consumer_rules.h"
#include "spi/pool/task.h"

namespace tandem {

bool CallStream::Ready(Step step) const {
  if (outcome_) return true;
  if (step == Step::kFinish) return false;
  if (aborted_) return true;
  if (step == Step::kRead) {
    return (reader_has_more_ || !input_.empty() || input_ended_) && wire_->HasMemory();
  }
  return output_.last || (wire_ != nullptr && output_.messages.size() < kQueueBytes &&
                          !(wire_busy_ && wire_->output_backlogged()) && wire_->HasMemory());
}

void CallStream::Block(Step step) {
  if (step == Step::kFinish) BeginFinish();
  Lock lock(mu_);
  if (Ready(step)) return;
  if (absl::Status refusal = CheckMayBlock("a stream", "use co_await"); !refusal.ok()) {
    lock.unlock();
    return Abort(std::move(refusal));
  }
  const int readers = step == Step::kRead ? 1 : 0;
  blocked_readers_ += readers;
  changed_.wait(lock, [&] { return Ready(step); });
  blocked_readers_ -= readers;
}

bool CallStream::Await(Step step, absl::AnyInvocable<void()> resume) {
  if (step == Step::kFinish) BeginFinish();
  return AddWaiter(step, resume);
}

// Takes `resume` if the step has to wait.
bool CallStream::AddWaiter(Step step, absl::AnyInvocable<void()>& resume) {
  const Lock lock(mu_);
  if (Ready(step)) return false;
  waiters_.push_back({step, std::move(resume)});
  return true;
}

// Without a wire, only the end of a consumer's call wakes anyone, and that is on a worker already.
void CallStream::WakeWaiters(Lock& lock) {
  std::vector<Waiter> ready;
  for (auto waiter = waiters_.begin(); waiter != waiters_.end();) {
    if (Ready(waiter->step)) {
      ready.push_back(std::move(*waiter));
      waiter = waiters_.erase(waiter);
    } else {
      ++waiter;
    }
  }
  const std::shared_ptr<Wire> wire = ready.empty() ? nullptr : wire_;
  changed_.notify_all();
  lock.unlock();
  for (Waiter& waiter : ready) {
    // Memory may run out while it waits for a thread.
    Task task = MakeTask(
        [self = weak_from_this(), step = waiter.step, resume = std::move(waiter.resume)]() mutable {
          const std::shared_ptr<CallStream> stream = self.lock();
          if (stream == nullptr || !stream->AddWaiter(step, resume)) resume();
        });
    if (waiter.target.Submit(task)) continue;
    wire != nullptr ? wire->Resume(std::move(task)) : task.Run();
  }
}

void CallStream::WakeWire(Lock& lock) {
  Wire* const wire = wire_.get();
  lock.unlock();
  if (wire != nullptr) wire->Wake();
}

bool CallStream::Read(google::protobuf::Message& message) {
  Lock lock(mu_);
  if (aborted_) {
    // Abort() may not have got this far, and the reader must not take the end for an orderly one.
    lock.unlock();
    cancellation_.request_stop();
    return false;
  }
  if (unread_.empty() && input_.empty()) return false;
  const Wire& wire = *wire_;
  if (unread_.empty()) {
    reading_ = std::move(input_.front());
    input_.pop_front();
    unread_ = reading_;
    const bool was_full = input_bytes_ >= kQueueBytes;
    reading_bytes_ = reading_.size();
    input_bytes_ -= reading_bytes_;
    if (was_full && input_bytes_ < kQueueBytes) WakeWire(lock);
  }
  if (lock) lock.unlock();

  const absl::StatusOr<bool> compressed = wire.Decode(unread_, message);
  if (unread_.empty()) std::string().swap(reading_);
  if (!compressed.ok()) Abort(compressed.status());
  last_read_compressed_ = compressed.value_or(false);
  lock.lock();
  reader_has_more_ = !unread_.empty();
  reading_bytes_ = reading_.size();
  Recount();
  return compressed.ok();
}

bool CallStream::Write(const google::protobuf::Message& message) {
  const auto open = [&] { return wire_ != nullptr && !aborted_ && !outcome_ && !output_.last; };
  Lock lock(mu_);
  if (!open()) return false;
  const Wire& wire = *wire_;
  lock.unlock();
  absl::StatusOr<std::string> encoded = wire.Encode(message, compress_.load());
  if (!encoded.ok()) {
    Abort(encoded.status());
    return false;
  }
  lock.lock();
  if (!open()) return false;
  if (headers_ != nullptr) output_.headers = *std::exchange(headers_, nullptr);
  const bool first = output_.messages.empty();
  if (first) {
    output_.messages = *std::move(encoded);
  } else {
    output_.messages += *encoded;
  }
  Recount();
  if (first) WakeWire(lock);
  return true;
}

void CallStream::CloseWrites() {
  Lock lock(mu_);
  if (!std::exchange(output_.last, true)) WakeWire(lock);
}

void CallStream::BeginFinish() {
  Lock lock(mu_);
  if (std::exchange(finishing_, true)) return;
  output_.last = true;
  WakeWire(lock);
}

absl::Status CallStream::Finish() {
  const Lock lock(mu_);
  if (outcome_ && on_finish_) std::exchange(on_finish_, nullptr)();
  return aborted_ ? *aborted_ : outcome_.value();
}

// An unreadable message counts even if the call has ended well since it was sent.
void CallStream::Abort(absl::Status why) {
  Lock lock(mu_);
  if (aborted_ || (outcome_ && (!outcome_->ok() || absl::IsCancelled(why)))) return;
  aborted_ = std::move(why);
  input_.clear();
  input_bytes_ = 0;
  Recount();
  lock.unlock();
  cancellation_.request_stop();
  lock.lock();
  if (wire_ != nullptr) WakeWaiters(lock);
  changed_.notify_all();
}

absl::Status CallStream::End(absl::Status outcome) {
  Lock lock(mu_);
  if (!outcome_) outcome_ = aborted_.value_or(std::move(outcome));
  absl::Status ended = *outcome_;
  WakeWaiters(lock);
  return ended;
}

bool CallStream::Attach(std::shared_ptr<Wire> wire, const Attachments* headers) {
  Lock lock(mu_);
  if (in_use_) return false;
  if (wire_ != nullptr) former_wires_.push_back(std::move(wire_));
  wire_ = std::move(wire);
  headers_ = headers;
  WakeWaiters(lock);
  return true;
}

// Once the user is finishing, at most the first message is of use: a client stream's reply.
void CallStream::Deliver(std::string messages) {
  Lock lock(mu_);
  if (aborted_ || outcome_ || (finishing_ && !input_.empty())) return;
  in_use_ = true;
  input_bytes_ += messages.size();
  Recount();
  if (!input_.empty() && input_.back().size() + messages.size() <= kQueueBytes / 4) {
    input_.back() += messages;
  } else {
    input_.push_back(std::move(messages));
  }
  WakeWaiters(lock);
}

bool CallStream::can_restart() {
  const Lock lock(mu_);
  return !in_use_;
}

void CallStream::EndInput() {
  Lock lock(mu_);
  input_ended_ = true;
  WakeWaiters(lock);
}

bool CallStream::wants_input() {
  const Lock lock(mu_);
  return input_bytes_ < kQueueBytes || finishing_;
}

CallStream::Output CallStream::TakeOutput() {
  Lock lock(mu_);
  Output taken = std::exchange(output_, {.headers = {}, .messages = {}, .last = output_.last});
  Recount();
  in_use_ = in_use_ || !taken.messages.empty();
  const bool was_sending_much = std::exchange(wire_busy_, taken.messages.size() >= kQueueBytes);
  if (was_sending_much || wire_busy_) WakeWaiters(lock);
  return taken;
}

void CallStream::Recheck() {
  Lock lock(mu_);
  WakeWaiters(lock);
}

bool CallStream::awaits_input() {
  const Lock lock(mu_);
  return input_.empty() && !reader_has_more_ && !input_ended_ &&
         (blocked_readers_ > 0 || std::ranges::count(waiters_, Step::kRead, &Waiter::step) > 0);
}

}  // namespace tandem
