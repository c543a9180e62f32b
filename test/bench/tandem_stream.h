#pragma once

#include <semaphore.h>

#include <optional>
#include <thread>

#include "shapes.tandem.h"
#include "tandem/tandem.h"
#include "test/bench/load.h"
#include "test/bench/program.h"

namespace tandem::bench {

// Runs a closed loop on one duplex stream, where a lane's call is a message and its echo. Echoes
// come in order, so the lanes take turns. One thread writes and another reads, as a single one
// would deadlock once flow control stopped both directions.
[[noreturn]] inline void RunOnStream(const ::bench::StreamsConsumer& streams, Load& load) {
  const int lanes = load.settings().lanes();
  const DuplexStream<::bench::Chunk, ::bench::Chunk> stream = streams.Echo();
  sem_t idle_lanes;
  sem_init(&idle_lanes, 0, 0);

  const std::jthread writer([&] {
    for (int turn = 0, stopped = 0; stopped < lanes; turn = (turn + 1) % lanes) {
      while (sem_wait(&idle_lanes) != 0) continue;
      Lane& lane = load.lane(turn);
      if (!lane.Begin()) {
        ++stopped;
        continue;
      }
      ::bench::Chunk request;
      request.set_data(lane.payload());
      if (!stream.Write(request)) return;  // The reader says why.
    }
  });
  const std::jthread reader([&] {
    for (int turn = 0;; turn = (turn + 1) % lanes) {
      const std::optional<::bench::Chunk> reply = stream.Read();
      if (!reply) Quit("the stream ended: " + stream.Finish().ToString());
      load.lane(turn).End(reply->data());
      sem_post(&idle_lanes);
    }
  });
  load.Run(nullptr, [&](Lane& /*lane*/) { sem_post(&idle_lanes); });
}

}  // namespace tandem::bench
