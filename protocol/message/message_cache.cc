#include "protocol/message/message_cache.h"

#include <array>
#include <cstdint>
#include <utility>

#include "spi/base/recycler.h"

namespace tandem {
namespace {

using google::protobuf::Message;

// A cleared message keeps the memory of every shape that it has had, so it does not stay for good.
constexpr int kMostUses = 250;

struct Slot {
  const Message* prototype = nullptr;
  Message* message = nullptr;
  int uses = 0;
};

// They have no destructor, so a call can still end while its thread's objects are being destroyed.
constinit thread_local std::array<Slot, 8> slots;
constinit thread_local bool exiting = false;

struct Emptier {
  ~Emptier() {
    exiting = true;
    for (Slot& slot : slots) delete std::exchange(slot, {}).message;
  }
};

}  // namespace

std::unique_ptr<Message> TakeCachedMessage(const Message& prototype) {
  for (Slot& slot : slots) {
    if (slot.prototype == &prototype && slot.message != nullptr) {
      return std::unique_ptr<Message>(std::exchange(slot.message, nullptr));
    }
  }
  return std::unique_ptr<Message>(prototype.New());
}

void CacheMessage(const Message& prototype, std::unique_ptr<Message> message) {
  if (!kRecycling || exiting) return;
  for (Slot& slot : slots) {
    if (slot.message != nullptr) continue;
    if (slot.prototype == nullptr) thread_local const Emptier emptier;
    slot.uses = (slot.uses + 1) % kMostUses;
    if (slot.uses == 0) return;
    message->Clear();
    slot.prototype = &prototype;
    slot.message = message.release();
    return;
  }
  delete std::exchange(slots.back().message, nullptr);
}

}  // namespace tandem
