package org.example.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.apache.dubbo.rpc.RpcContext;

/** One closed-loop run, as in load.cc: each lane starts a call when its last one has ended. */
final class Load {
  private enum Phase {
    WARM_UP,
    MEASURE,
    STOP
  }

  private final Settings settings;
  private final List<Lane> lanes = new ArrayList<>();
  private final CountDownLatch lanesRunning;
  private final CountDownLatch firstMeasuredCall = new CountDownLatch(1);
  private final AtomicLong failures = new AtomicLong();
  private volatile Phase phase = Phase.WARM_UP;

  Load(Settings settings, Supplier<Caller> newCaller) {
    this.settings = settings;
    lanesRunning = new CountDownLatch(settings.inFlight);
    for (long i = 0; i < settings.inFlight; i++) {
      lanes.add(new Lane(newCaller.get(), i << 40));
    }
  }

  /** Returns the figures, as JSON. */
  String run() throws InterruptedException {
    for (Lane lane : lanes) {
      new Thread(settings.isCallback() ? lane::callWithCallbacks : lane::callBlocking).start();
    }
    sleep(settings.warmUp);

    Clocks before = new Clocks();
    phase = Phase.MEASURE;
    sleep(settings.seconds);
    firstMeasuredCall.await();
    phase = Phase.STOP;
    Clocks after = new Clocks();

    lanesRunning.await();
    long[] latencies =
        lanes.stream().flatMapToLong(lane -> lane.latenciesNs.build()).sorted().toArray();
    int calls = latencies.length;
    if (calls == 0) {
      throw new IllegalStateException("no call succeeded in the measured period");
    }
    return String.format(
        Locale.ROOT,
        "{\"calls_per_second\": %.3f, \"p50_us\": %.3f, \"p99_us\": %.3f,"
            + " \"server_cpu_us\": %.3f, \"client_cpu_us\": %.3f, \"failures\": %d}",
        calls * 1e9 / (after.wallNs - before.wallNs),
        latencies[calls / 2] / 1e3,
        latencies[(int) (calls * 99L / 100)] / 1e3,
        (after.serverCpuNs - before.serverCpuNs) / 1e3 / calls,
        (after.clientCpuNs - before.clientCpuNs) / 1e3 / calls,
        failures.get());
  }

  private static void sleep(double seconds) throws InterruptedException {
    TimeUnit.NANOSECONDS.sleep((long) (seconds * 1e9));
  }

  /** From /proc, which counts in steps of 10 ms. */
  private static long cpuNs(long pid) {
    return ProcessHandle.of(pid)
        .flatMap(process -> process.info().totalCpuDuration())
        .orElseThrow(() -> new IllegalStateException("process " + pid + " is gone"))
        .toNanos();
  }

  private final class Clocks {
    final long serverCpuNs = cpuNs(settings.serverPid);
    final long clientCpuNs = cpuNs(ProcessHandle.current().pid());
    final long wallNs = System.nanoTime();
  }

  /** One call in flight. One thread at a time uses it. */
  private final class Lane {
    final LongStream.Builder latenciesNs = LongStream.builder();
    private final Caller caller;
    private long stamp;
    private long beganNs;

    Lane(Caller caller, long firstStamp) {
      this.caller = caller;
      stamp = firstStamp;
    }

    void callBlocking() {
      while (begin()) {
        try {
          end(caller.call(stamp));
        } catch (Throwable e) {
          fail(e);
        }
      }
    }

    /** Returns once a call is in flight, whose callback goes on from there. */
    void callWithCallbacks() {
      while (begin()) {
        try {
          caller.call(stamp);
          CompletableFuture<Object> reply = RpcContext.getServiceContext().getCompletableFuture();
          if (!reply.isDone()) {
            reply.whenComplete((value, error) -> resume(reply));
            return;
          }
          // A callback would run at once, and deepen the stack.
          end(reply.join());
        } catch (Throwable e) {
          fail(e);
        }
      }
    }

    private void resume(CompletableFuture<Object> reply) {
      try {
        end(reply.join());
      } catch (Throwable e) {
        fail(e);
      }
      callWithCallbacks();
    }

    private boolean begin() {
      if (phase == Phase.STOP) {
        lanesRunning.countDown();
        return false;
      }
      stamp++;
      beganNs = System.nanoTime();
      return true;
    }

    private void end(Object reply) {
      if (!caller.isRight(reply, stamp)) {
        throw new IllegalStateException("the reply is not the one for the request");
      }
      if (phase == Phase.MEASURE) {
        latenciesNs.add(System.nanoTime() - beganNs);
        firstMeasuredCall.countDown();
      }
    }

    private void fail(Throwable why) {
      if (failures.getAndIncrement() == 0) {
        System.err.println("a call failed: " + why);
      }
      if (phase == Phase.MEASURE) {
        firstMeasuredCall.countDown();
      }
    }
  }
}
