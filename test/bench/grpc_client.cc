// The echo client on each of gRPC's client APIs. Forms: blocking, callback, queue. Calls have no
// deadline, which is gRPC's default and spares it a timer for each call.

#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "absl/synchronization/mutex.h"
#include "echo.grpc.pb.h"
#include "grpcpp/grpcpp.h"
#include "test/bench/load.h"
#include "test/bench/program.h"

namespace {

using ::tandem::bench::Lane;
using ::tandem::bench::Load;
using Stub = ::bench::Echo::Stub;

// What gRPC needs kept alive during one call.
struct Call {
  explicit Call(Lane& its_lane) : lane(its_lane) { request.set_data(lane.payload()); }

  void End(const grpc::Status& outcome) {
    if (!outcome.ok()) return lane.Fail(outcome.error_message());
    lane.End(reply.data());
  }

  Lane& lane;
  grpc::ClientContext context;
  bench::Payload request;
  bench::Payload reply;
};

struct QueuedCall : Call {
  using Call::Call;

  grpc::Status status;
  std::unique_ptr<grpc::ClientAsyncResponseReader<bench::Payload>> reader;
};

void KeepCalling(Stub& stub, Lane& lane) {
  if (!lane.Begin()) return;
  auto* call = new Call(lane);
  stub.async()->Call(&call->context, &call->request, &call->reply,
                     [&stub, call](const grpc::Status& status) {
                       Lane& same_lane = call->lane;
                       call->End(status);
                       delete call;
                       KeepCalling(stub, same_lane);
                     });
}

[[noreturn]] void RunOnQueue(Stub& stub, Load& load) {
  grpc::CompletionQueue queue;
  const auto start = [&](Lane& lane) {
    if (!lane.Begin()) return;
    auto* call = new QueuedCall(lane);
    call->reader = stub.AsyncCall(&call->context, call->request, &queue);
    call->reader->Finish(&call->reply, &call->status, call);
  };
  const std::jthread poller([&] {
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok)) {
      const std::unique_ptr<QueuedCall> call(static_cast<QueuedCall*>(tag));
      call->End(call->status);
      start(call->lane);
    }
  });
  load.Run(nullptr, start);
}

}  // namespace

int main(int argc, char** argv) {
  // Debian's abseil has this debugging aid on, which slows every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Load load(tandem::bench::LoadSettings::FromFlags(argc, argv));

  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // Or http_proxy would apply to loopback too.
  const auto channel =
      grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(load.settings().port),
                                grpc::InsecureChannelCredentials(), arguments);
  if (!channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::minutes(1))) {
    tandem::bench::Quit("could not connect to the server");
  }
  Stub stub(channel);

  const std::string& form = load.settings().form;
  if (form == "queue") RunOnQueue(stub, load);
  if (form != "blocking" && form != "callback") {
    tandem::bench::Quit("--form must be blocking, callback or queue");
  }
  load.Run(
      [&](Lane& lane) {
        Call call(lane);
        call.End(stub.Call(&call.context, call.request, &call.reply));
      },
      [&](Lane& lane) { KeepCalling(stub, lane); });
}
