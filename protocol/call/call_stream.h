#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "protocol/call/affinity.h"
#include "remoting/transport/memory_budget.h"
#include "tandem/attachments.h"
#include "tandem/executor.h"
#include "tandem/raw_stream.h"

namespace tandem {

// The queues between a streaming call's user and its protocol. Messages wait in them encoded, so
// that the user's threads do the parsing and serializing. Both are short: a full one holds back the
// writer, here or across the network.
// Owner: shared by the call, the user's streams and the wire. Threads: any.
class CallStream final : public internal::RawStream,
                         public std::enable_shared_from_this<CallStream> {
 public:
  // The protocol's end. Threads: any.
  class Wire {
   public:
    virtual absl::StatusOr<std::string> Encode(const google::protobuf::Message& message,
                                               bool compress) const = 0;
    // Takes the first of `messages`, and returns whether it was compressed.
    virtual absl::StatusOr<bool> Decode(std::string_view& messages,
                                        google::protobuf::Message& message) const = 0;
    // There is output to take, or room for input.
    virtual void Wake() = 0;
    // Runs the task where the call's own work runs, and never inside this function.
    virtual void Resume(Task task) = 0;

    // Whether its connection has much output waiting, so that a stream should add to that only what
    // keeps it busy.
    virtual bool output_backlogged() const { return false; }
    // False while no stream may take another step. Recheck() then follows.
    virtual bool HasMemory() const { return true; }

   protected:
    ~Wire() = default;
  };

  struct Output {
    std::optional<Attachments> headers;  // with the first message
    std::string messages;
    bool last = false;
  };

  // What either queue holds before its writer has to wait.
  static constexpr size_t kQueueBytes = 64 * 1024;

  // An abort requests a stop of `cancellation`. The charges follow what the queues hold, so the
  // wire must keep their accounts alive.
  explicit CallStream(std::stop_source cancellation = {}, MemoryCharge input = {},
                      MemoryCharge output = {})
      : cancellation_(std::move(cancellation)),
        input_memory_(std::move(input)),
        output_memory_(std::move(output)) {}

  void Block(Step step) override;
  bool Await(Step step, absl::AnyInvocable<void()> resume) override;
  bool Read(google::protobuf::Message& message) override;
  bool Write(const google::protobuf::Message& message) override;
  absl::Status Finish() override;
  void CloseWrites() override;
  void Abort(absl::Status why) override;
  void SetCompression(bool compress) override { compress_.store(compress); }
  bool last_read_compressed() const override { return last_read_compressed_; }

  // For the protocol. Writes wait until it has called Attach(). The first copies `headers`, unless
  // that is null, so they must live until End(). A wire whose call never ran can be replaced, but
  // not once it has taken a message: then this returns false.
  bool Attach(std::shared_ptr<Wire> wire, const Attachments* headers = nullptr);
  // Whole messages.
  void Deliver(std::string messages);
  void EndInput();
  bool wants_input();
  // Call it again when what it gave has been sent.
  Output TakeOutput();
  void Recheck();
  // Whether its user is waiting for a message.
  bool awaits_input();

  // Whether Attach() would still succeed.
  bool can_restart();

  // For the owner of the call: it has ended. What has been queued can still be read, or taken.
  // Returns the outcome, which is an earlier abort's if there was one.
  absl::Status End(absl::Status outcome);
  // Runs inside each Finish(), on the user's thread. Set it before the user has the stream.
  void OnFinish(absl::AnyInvocable<void()> hand_over) { on_finish_ = std::move(hand_over); }

  std::stop_token cancellation() const { return cancellation_.get_token(); }

 private:
  using Lock = std::unique_lock<std::mutex>;

  struct Waiter {
    Step step;
    absl::AnyInvocable<void()> resume;
    internal::ResumeTarget target = {};
  };

  bool Ready(Step step) const;
  void BeginFinish();
  bool AddWaiter(Step step, absl::AnyInvocable<void()>& resume);
  void Recount() {
    input_memory_.Set(input_bytes_ + reading_bytes_);
    output_memory_.Set(output_.messages.size());
  }
  // Each releases the lock.
  void WakeWaiters(Lock& lock);
  void WakeWire(Lock& lock);

  std::stop_source cancellation_;
  absl::AnyInvocable<void()> on_finish_;
  std::atomic<bool> compress_{false};

  // The reader's.
  std::string reading_;
  std::string_view unread_;
  bool last_read_compressed_ = false;

  std::mutex mu_;  // guards the rest
  std::condition_variable changed_;
  std::vector<Waiter> waiters_;
  std::shared_ptr<Wire> wire_;
  std::vector<std::shared_ptr<Wire>> former_wires_;  // a reader or a writer may still be using one
  bool in_use_ = false;                              // whether a message has passed the wire
  const Attachments* headers_ = nullptr;
  std::deque<std::string> input_;
  size_t input_bytes_ = 0;
  size_t reading_bytes_ = 0;
  bool reader_has_more_ = false;  // whether `unread_` has a message
  bool input_ended_ = false;
  bool finishing_ = false;
  int blocked_readers_ = 0;
  Output output_;
  bool wire_busy_ = false;  // whether the wire is busy with a full queue that it took
  std::optional<absl::Status> aborted_;
  std::optional<absl::Status> outcome_;
  MemoryCharge input_memory_;
  MemoryCharge output_memory_;
};

}  // namespace tandem
