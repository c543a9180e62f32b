package org.example.interop;

import com.google.protobuf.Empty;
import com.google.protobuf.StringValue;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.dubbo.rpc.RpcContext;
import org.example.interop.GreeterProto.HelloReply;
import org.example.interop.GreeterProto.HelloRequest;

/** Does what greeter.proto describes. */
public final class JavaGreeter implements Greeter {
  private final String label;
  private final BlockingQueue<String> events;
  private final Semaphore releases;

  JavaGreeter(String label, BlockingQueue<String> events, Semaphore releases) {
    this.label = label;
    this.events = events;
    this.releases = releases;
  }

  @Override
  public HelloReply sayHello(HelloRequest request) {
    RpcContext answer = RpcContext.getServerContext();
    answer.setAttachment("answer", request.getName());
    switch (request.getAction()) {
      case FAIL:
        throw new IllegalStateException(
            request.getName(), new IllegalArgumentException("the cause"));
      case BLOCK:
        events.add("blocked");
        releases.acquireUninterruptibly();
        break;
      case ATTACH_OBJECTS:
        answer.setObjectAttachment("int", -300);
        answer.setObjectAttachment("long", 1L << 40);
        answer.setObjectAttachment("double", 12.25);
        answer.setObjectAttachment("boolean", true);
        answer.setObjectAttachment("list", new ArrayList<>(List.of(new Date(), new int[] {1, 2})));
        answer.setObjectAttachment("lone", "a\uD83Db\uDE00c");
        break;
      case RETURN_NULL:
        return null;
      default:
        break;
    }
    return HelloReply.newBuilder()
        .setGreeting("Hello, " + request.getName())
        .setPayload(request.getPayload())
        .setNote(Objects.toString(RpcContext.getServerAttachment().getAttachment("note"), ""))
        .setServedBy(label)
        .setCaller(Objects.toString(RpcContext.getServiceContext().getRemoteApplicationName(), ""))
        .build();
  }

  @Override
  public Empty tell(StringValue text) {
    events.add("told " + text.getValue());
    return Empty.getDefaultInstance();
  }
}
