package org.example.interop.triple;

import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.dubbo.common.stream.StreamObserver;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.RpcException;
import org.apache.dubbo.rpc.TriRpcStatus;

/** Does what relay.proto describes. */
public final class JavaRelay implements PlainRelay {
  /** What the handlers of one port share with the test. */
  static final class Controls {
    final AtomicInteger handled = new AtomicInteger();
    final AtomicInteger aborted = new AtomicInteger();
    /** Blocked handlers, oldest first. */
    final Queue<Semaphore> blocked = new ConcurrentLinkedQueue<>();
  }

  private final String label;
  private final Controls controls;

  JavaRelay(String label, Controls controls) {
    this.label = label;
    this.controls = controls;
  }

  @Override
  public Note say(Note request) {
    Map<String, Object> attachments = RpcContext.getServerAttachment().getObjectAttachments();
    attachments.forEach(
        (key, value) -> {
          if (key.startsWith("x")) {
            RpcContext.getServerContext().setObjectAttachment(key, value);
          }
        });
    act(request);
    return request.toBuilder()
        .putAllAttachments(Program.describe(attachments))
        .setServedBy(label)
        .setCaller(Objects.toString(RpcContext.getServiceContext().getRemoteApplicationName(), ""))
        .setHadDeadline(attachments.containsKey("timeout-countdown"))
        .build();
  }

  @Override
  public void download(Note request, StreamObserver<Note> replies) {
    for (char letter : request.getText().toCharArray()) {
      replies.onNext(Note.newBuilder().setText(String.valueOf(letter)).build());
    }
    try {
      act(request);
      replies.onCompleted();
    } catch (RuntimeException e) {
      replies.onError(e);
    }
  }

  @Override
  public StreamObserver<Note> upload(StreamObserver<Note> reply) {
    StringBuilder joined = new StringBuilder();
    return reader(
        reply,
        request -> joined.append(request.getText()),
        () -> reply.onNext(Note.newBuilder().setText(joined.toString()).build()));
  }

  @Override
  public StreamObserver<Note> chat(StreamObserver<Note> replies) {
    return reader(replies, replies::onNext, () -> {});
  }

  private StreamObserver<Note> reader(
      StreamObserver<Note> replies, Consumer<Note> each, Runnable atEnd) {
    return new StreamObserver<>() {
      private boolean failed;

      @Override
      public void onNext(Note request) {
        try {
          act(request);
          each.accept(request);
        } catch (RuntimeException e) {
          failed = true;
          replies.onError(e);
        }
      }

      @Override
      public void onError(Throwable error) {
        controls.aborted.incrementAndGet();
      }

      @Override
      public void onCompleted() {
        if (!failed) {
          atEnd.run();
          replies.onCompleted();
        }
      }
    };
  }

  private void act(Note request) {
    Semaphore release = new Semaphore(0);
    if (request.getAction() == Note.Action.BLOCK) {
      controls.blocked.add(release);
    }
    controls.handled.incrementAndGet();
    switch (request.getAction()) {
      case FAIL:
        throw TriRpcStatus.fromCode(request.getCode())
            .withDescription(request.getText())
            .asException();
      case THROW:
        throw new IllegalStateException(request.getText());
      case THROW_RPC:
        throw new RpcException(request.getCode(), request.getText());
      case BLOCK:
        release.acquireUninterruptibly();
        break;
      default:
        break;
    }
  }

  /** The same behaviour on the base class that Dubbo generates. */
  final class Generated extends DubboRelayTriple.RelayImplBase {
    @Override
    public Note say(Note request) {
      return JavaRelay.this.say(request);
    }

    @Override
    public void download(Note request, StreamObserver<Note> replies) {
      JavaRelay.this.download(request, replies);
    }

    @Override
    public StreamObserver<Note> upload(StreamObserver<Note> reply) {
      return JavaRelay.this.upload(reply);
    }

    @Override
    public StreamObserver<Note> chat(StreamObserver<Note> replies) {
      return JavaRelay.this.chat(replies);
    }
  }
}
