#include "remoting/loop/metronome.h"

#include <map>
#include <utility>

#include "remoting/loop/handles.h"

namespace tandem {

// Whoever joins is due last, so the line is always in order. Owner: shared by those in it.
class Metronome : public std::enable_shared_from_this<Metronome> {
 public:
  static std::shared_ptr<Metronome> For(EventLoop& loop, absl::Duration period) {
    thread_local std::map<absl::Duration, std::weak_ptr<Metronome>> of_this_loop;
    std::erase_if(of_this_loop, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Metronome> found = of_this_loop[period].lock();
    if (found == nullptr) of_this_loop[period] = found = std::make_shared<Metronome>(loop, period);
    return found;
  }

  Metronome(EventLoop& loop, absl::Duration period)
      : period_(period), timer_(loop, [this] { Beat(); }) {
    timer_.Start(period);
  }

  void Join(Ticking& member, Deadline now) {
    member.due_ = After(period_, now);
    member.next_ = nullptr;
    member.previous_ = std::exchange(last_, &member);
    (member.previous_ != nullptr ? member.previous_->next_ : first_) = &member;
  }

  void Leave(Ticking& member) {
    (member.previous_ != nullptr ? member.previous_->next_ : first_) = member.next_;
    (member.next_ != nullptr ? member.next_->previous_ : last_) = member.previous_;
  }

 private:
  void Beat() {
    const std::shared_ptr<Metronome> self = shared_from_this();
    const Deadline now = Clock::now();
    while (first_ != nullptr && first_->due_ <= now) {
      Ticking& member = *first_;
      Leave(member);
      Join(member, now);
      member.OnTick();
    }
    if (first_ != nullptr) timer_.Start(absl::FromChrono(first_->due_ - Clock::now()));
  }

  const absl::Duration period_;
  Timer timer_;
  Ticking* first_ = nullptr;
  Ticking* last_ = nullptr;
};

void Ticking::StartTicking(EventLoop& loop, absl::Duration period) {
  metronome_ = Metronome::For(loop, period);
  metronome_->Join(*this, Clock::now());
}

void Ticking::StopTicking() {
  if (metronome_ != nullptr) std::exchange(metronome_, nullptr)->Leave(*this);
}

}  // namespace tandem
