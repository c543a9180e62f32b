package org.example.interop.triple;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.stream.StreamObserver;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.StatusRpcException;
import org.apache.dubbo.rpc.protocol.tri.TripleInvoker;
import org.apache.dubbo.rpc.protocol.tri.compressor.Gzip;

/**
 * Calls Relay or PlainRelay. ORDER and OUTCOME are messages of relay.proto in Base64. Its commands:
 *
 * <pre>
 * refer INTERFACE URL   answers with an ID
 * drop ID               destroys the reference
 * start ID ORDER        starts a call
 * finish                waits for the newest unfinished call, and answers with its OUTCOME
 * available ID          answers whether Dubbo would choose this provider for a new call
 * gzip on|off           compresses the requests of the calls that follow, or stops doing so
 * </pre>
 */
public final class ConsumerProgram extends Program {
  private final Map<String, ReferenceConfig<?>> references = new HashMap<>();
  private final ExecutorService callers = Executors.newCachedThreadPool();
  private final ArrayDeque<Future<Outcome>> calls = new ArrayDeque<>();
  private DubboBootstrap application;
  private int lastId;

  public static void main(String[] arguments) throws Exception {
    new ConsumerProgram().run();
  }

  @Override
  String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "refer":
        return refer(words[1], words[2]);
      case "drop":
        references.remove(words[1]).destroy();
        return "ok";
      case "start":
        Object relay = references.get(words[1]).get();
        Order order = Order.parseFrom(Base64.getDecoder().decode(words[2]));
        calls.push(callers.submit(() -> new Call(relay, order).run()));
        return "ok";
      case "finish":
        return Base64.getEncoder().encodeToString(calls.pop().get().toByteArray());
      case "available":
        return String.valueOf(references.get(words[1]).getInvoker().isAvailable());
      case "gzip":
        // Dubbo reads this setting from the environment, once for the whole process.
        Field compressor = TripleInvoker.class.getDeclaredField("compressor");
        compressor.setAccessible(true);
        compressor.set(null, words[1].equals("on") ? new Gzip() : null);
        return "ok";
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private String refer(String type, String url) {
    if (application == null) {
      application = newApplication("java-consumer").start();
    }
    URL parsed = URL.valueOf(url);
    ReferenceConfig<?> reference =
        new ReferenceConfig<>(application.getApplicationModel().getDefaultModule());
    reference.setInterface(type.equals("Relay") ? Relay.class : PlainRelay.class);
    reference.setUrl(url);
    reference.setGroup(parsed.getGroup());
    reference.setVersion(parsed.getVersion());
    int timeout = parsed.getParameter("timeout", 30_000);
    if (timeout > 0) {
      reference.setTimeout(timeout);
    }
    reference.get();
    String id = String.valueOf(++lastId);
    references.put(id, reference);
    return id;
  }

  /** One call of any kind. It goes by reflection, since the two interfaces share no type. */
  private static final class Call implements StreamObserver<Note> {
    private final Object relay;
    private final Order order;
    private final Outcome.Builder outcome = Outcome.newBuilder();
    private final Semaphore replies = new Semaphore(0);
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    Call(Object relay, Order order) {
      this.relay = relay;
      this.order = order;
    }

    Outcome run() throws Exception {
      order
          .getAttachmentsMap()
          .forEach(
              (key, value) ->
                  RpcContext.getClientAttachment()
                      .setObjectAttachment(
                          key.replaceFirst("-bin$", ""),
                          key.endsWith("-bin") ? value.toByteArray() : value.toStringUtf8()));
      try {
        send();
        ended.get();
      } catch (InvocationTargetException | ExecutionException e) {
        report(e.getCause());
      }
      return outcome
          .putAllAttachments(describe(RpcContext.getClientResponseContext().getObjectAttachments()))
          .build();
    }

    @SuppressWarnings("unchecked")
    private void send() throws Exception {
      Class<?> type = relay instanceof Relay ? Relay.class : PlainRelay.class;
      String name = order.getMethod();
      if (name.equals("download")) {
        type.getMethod(name, Note.class, StreamObserver.class)
            .invoke(relay, order.getRequests(0), this);
      } else if (name.equals("upload") || name.equals("chat")) {
        StreamObserver<Note> requests =
            (StreamObserver<Note>) type.getMethod(name, StreamObserver.class).invoke(relay, this);
        for (Note request : order.getRequestsList()) {
          requests.onNext(request);
          if (name.equals("chat")) {
            replies.acquire();
          }
        }
        requests.onCompleted();
        if (order.getRequestsCount() == 0) {
          // Dubbo sends nothing for such a call, and would never end it.
          ended.complete(null);
        }
      } else {
        onNext((Note) type.getMethod(name, Note.class).invoke(relay, order.getRequests(0)));
        onCompleted();
      }
    }

    private void report(Throwable error) {
      outcome.setException(error.toString());
      for (Throwable cause = error; cause != null; cause = cause.getCause()) {
        if (cause instanceof StatusRpcException) {
          StatusRpcException failure = (StatusRpcException) cause;
          outcome
              .setCode(failure.getStatus().code.code)
              .setDescription(String.valueOf(failure.getStatus().description))
              .setDubboCode(failure.getCode());
          return;
        }
      }
    }

    @Override
    public void onNext(Note reply) {
      outcome.addReplies(reply);
      replies.release();
    }

    @Override
    public void onError(Throwable error) {
      ended.completeExceptionally(error);
      replies.release(order.getRequestsCount());
    }

    @Override
    public void onCompleted() {
      ended.complete(null);
    }
  }
}
