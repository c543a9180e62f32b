// The echo server on each of gRPC's server APIs. Forms: sync, callback, queue (one completion queue
// and one thread) and queues (as many of both as there are cores).

#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/synchronization/mutex.h"
#include "echo.grpc.pb.h"
#include "grpcpp/grpcpp.h"
#include "test/bench/program.h"

ABSL_FLAG(std::string, form, "sync", "sync, callback, queue or queues");

namespace {

class SyncEcho final : public bench::Echo::Service {
  grpc::Status Call(grpc::ServerContext* /*context*/, const bench::Payload* request,
                    bench::Payload* reply) override {
    reply->set_data(request->data());
    return grpc::Status::OK;
  }
};

class CallbackEcho final : public bench::Echo::CallbackService {
  grpc::ServerUnaryReactor* Call(grpc::CallbackServerContext* context,
                                 const bench::Payload* request, bench::Payload* reply) override {
    reply->set_data(request->data());
    grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
    reactor->Finish(grpc::Status::OK);
    return reactor;
  }
};

// Serves one call after another from a completion queue, on that queue's thread, which owns it.
class Slot {
 public:
  Slot(bench::Echo::AsyncService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    AwaitRequest();
  }

  void Advance(bool ok) {
    if (!ok || call_->replied) return AwaitRequest();
    call_->replied = true;
    reply_.set_data(request_.data());
    call_->writer.Finish(reply_, grpc::Status::OK, this);
  }

 private:
  struct Call {
    Call() : writer(&context) {}

    grpc::ServerContext context;
    grpc::ServerAsyncResponseWriter<bench::Payload> writer;
    bool replied = false;
  };

  void AwaitRequest() {
    call_.emplace();
    service_.RequestCall(&call_->context, &request_, &call_->writer, &queue_, &queue_, this);
  }

  bench::Echo::AsyncService& service_;
  grpc::ServerCompletionQueue& queue_;
  std::optional<Call> call_;
  bench::Payload request_;
  bench::Payload reply_;
};

void Poll(bench::Echo::AsyncService& service, grpc::ServerCompletionQueue& queue) {
  // As many as any load keeps in flight, so that no request waits for a slot.
  constexpr int kSlots = 512;
  std::vector<std::unique_ptr<Slot>> slots;
  for (int i = 0; i < kSlots; ++i) slots.push_back(std::make_unique<Slot>(service, queue));
  void* tag = nullptr;
  bool ok = false;
  while (queue.Next(&tag, &ok)) static_cast<Slot*>(tag)->Advance(ok);
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  // Debian's abseil has this debugging aid on, which slows every lock that gRPC takes.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  SyncEcho sync;
  CallbackEcho callback;
  bench::Echo::AsyncService async;
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues;
  grpc::ServerBuilder builder;
  const std::string form = absl::GetFlag(FLAGS_form);
  if (form == "sync") {
    builder.RegisterService(&sync);
  } else if (form == "callback") {
    builder.RegisterService(&callback);
  } else if (form == "queue" || form == "queues") {
    builder.RegisterService(&async);
    queues.resize(form == "queue" ? 1 : std::thread::hardware_concurrency());
    for (auto& queue : queues) queue = builder.AddCompletionQueue();
  } else {
    std::cerr << "--form must be sync, callback, queue or queues\n";
    return EXIT_FAILURE;
  }

  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return EXIT_FAILURE;  // gRPC has logged why.
  std::vector<std::jthread> pollers;
  for (auto& queue : queues) pollers.emplace_back([&async, &queue] { Poll(async, *queue); });
  tandem::bench::AnswerAndLinger(std::to_string(port));
}
