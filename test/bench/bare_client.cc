// The client of the bare echo. Forms: blocking and callback. A lone blocking caller uses the socket
// itself; all others go through one loop, on which callbacks run.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <uv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "test/bench/bare.h"
#include "test/bench/load.h"
#include "test/bench/program.h"

namespace tandem::bench {
namespace {

int Connect(int port) {
  sockaddr_in address{};
  Must(uv_ip4_addr("127.0.0.1", port, &address));
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  if (connect(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) {
    Quit("could not connect to the server");
  }
  return descriptor;
}

Header HeaderOf(const Lane& lane) {
  return {.body_bytes = static_cast<uint32_t>(lane.payload().size()),
          .id = static_cast<uint32_t>(lane.index()),
          .sleep_ms = static_cast<uint32_t>(lane.sleep_ms())};
}

[[noreturn]] void RunOnSocket(int descriptor, Load& load) {
  std::string request;
  std::string reply(sizeof(Header) + load.settings().payload_bytes, '\0');
  const auto size = static_cast<ssize_t>(reply.size());
  load.Run(
      [&](Lane& lane) {
        request.assign(HeaderOf(lane).bytes()).append(lane.payload());
        if (send(descriptor, request.data(), request.size(), MSG_NOSIGNAL) != size ||
            recv(descriptor, reply.data(), reply.size(), MSG_WAITALL) != size) {
          Quit("the connection is lost");
        }
        lane.End(std::string_view(reply).substr(sizeof(Header)));
      },
      nullptr);
}

// Where the loop leaves the reply for a blocking caller.
struct Waiter {
  Waiter() { sem_init(&replied, 0, 0); }

  sem_t replied;
  std::string reply;
};

[[noreturn]] void RunOnLoop(int descriptor, Load& load) {
  // A frame's id is its lane's index, and the blocking lanes come first.
  std::vector<Waiter> waiters(load.settings().form == "blocking" ? load.settings().in_flight : 0);
  Load::Caller keep_calling;
  Loop loop(
      [&](Connection& /*connection*/, const Header& header, std::string_view body) {
        if (header.id < waiters.size()) {
          waiters[header.id].reply = body;
          sem_post(&waiters[header.id].replied);
        } else {
          load.lane(header.id).End(body);
          keep_calling(load.lane(header.id));
        }
      },
      [] {});
  Connection& connection = loop.NewConnection();
  Must(uv_tcp_open(&connection.tcp, descriptor));
  Loop::StartReading(connection);
  keep_calling = [&](Lane& lane) {
    if (lane.Begin()) loop.Send(connection, HeaderOf(lane), lane.payload());
  };
  std::thread([&] { loop.Run(); }).detach();
  load.Run(
      [&](Lane& lane) {
        Waiter& waiter = waiters[lane.index()];
        loop.Send(connection, HeaderOf(lane), lane.payload());
        while (sem_wait(&waiter.replied) != 0) continue;
        lane.End(waiter.reply);
      },
      keep_calling);
}

}  // namespace
}  // namespace tandem::bench

int main(int argc, char** argv) {
  tandem::bench::Load load(tandem::bench::LoadSettings::FromFlags(argc, argv));
  const tandem::bench::LoadSettings& settings = load.settings();
  if (settings.form != "blocking" && settings.form != "callback") {
    tandem::bench::Quit("--form must be blocking or callback");
  }
  const int descriptor = tandem::bench::Connect(settings.port);
  if (settings.form == "blocking" && settings.lanes() == 1) {
    tandem::bench::RunOnSocket(descriptor, load);
  }
  tandem::bench::RunOnLoop(descriptor, load);
}
