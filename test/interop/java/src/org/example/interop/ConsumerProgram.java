package org.example.interop;

import com.google.protobuf.StringValue;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.dubbo.common.utils.JsonUtils;
import org.apache.dubbo.common.utils.StringUtils;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.service.EchoService;
import org.apache.dubbo.rpc.service.GenericService;
import org.example.interop.GreeterProto.HelloRequest;
import org.example.interop.GreeterProto.Order;
import org.example.interop.GreeterProto.Outcome;

/**
 * Calls Greeter, or the service that the parameter `interface` names. ORDER and OUTCOME are
 * messages of greeter.proto in Base64. Its commands:
 *
 * <pre>
 * refer PORT QUERY   refers with these URL parameters, and answers with an ID
 * drop ID            destroys the reference
 * start ID ORDER     starts a call of sayHello
 * finish             waits for the newest call that is not finished, and answers with its OUTCOME
 * tell ID TEXT       calls tell
 * echo ID TEXT       calls $echo, and answers with its result
 * invoke ID JSON     calls sayHello through $invoke, and answers with the result's type and value
 * greet ID NAME      calls StubGreeter with the note "noted", and answers "GREETING|NOTE|ANSWER"
 * available ID       answers whether Dubbo would choose this provider for a new call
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
        Greeter greeter = (Greeter) references.get(words[1]).get();
        Order order = Order.parseFrom(Base64.getDecoder().decode(words[2]));
        calls.push(callers.submit(() -> call(greeter, order)));
        return "ok";
      case "finish":
        return Base64.getEncoder().encodeToString(calls.pop().get().toByteArray());
      case "tell":
        ((Greeter) references.get(words[1]).get()).tell(StringValue.of(words[2]));
        return "ok";
      case "echo":
        return (String) ((EchoService) references.get(words[1]).get()).$echo(words[2]);
      case "invoke":
        return invoke(references.get(words[1]), words[2]);
      case "greet":
        return greet((StubGreeter) references.get(words[1]).get(), words[2]);
      case "available":
        return String.valueOf(references.get(words[1]).getInvoker().isAvailable());
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private String refer(String port, String query) {
    if (application == null) {
      application = newApplication("java-consumer").start();
    }
    Map<String, String> parameters = StringUtils.parseQueryString(query);
    ReferenceConfig<?> reference =
        new ReferenceConfig<>(application.getApplicationModel().getDefaultModule());
    reference.setInterface(parameters.getOrDefault("interface", Greeter.class.getName()));
    reference.setGeneric(parameters.get("generic"));
    reference.setUrl("dubbo://loopback:" + port + "?" + query);
    reference.setGroup(parameters.get("group"));
    reference.setVersion(parameters.get("version"));
    reference.setTimeout(30_000);
    reference.get();
    String id = String.valueOf(++lastId);
    references.put(id, reference);
    return id;
  }

  private static String invoke(ReferenceConfig<?> reference, String json) {
    Object argument =
        reference.getGeneric().equals("protobuf-json")
            ? json
            : JsonUtils.toJavaObject(json, HashMap.class);
    String[] types = {HelloRequest.class.getName()};
    Object result =
        ((GenericService) reference.get()).$invoke("sayHello", types, new Object[] {argument});
    return result instanceof Map
        ? "Map " + JsonUtils.toJson(new TreeMap<>((Map<?, ?>) result))
        : result.getClass().getSimpleName() + " " + result.toString().replace('\n', ' ');
  }

  private static String greet(StubGreeter greeter, String name) {
    RpcContext.getClientAttachment().setAttachment("note", "noted");
    StubReply reply = greeter.sayHello(StubRequest.newBuilder().setName(name).build());
    String answer = RpcContext.getClientResponseContext().getAttachment("answer");
    return String.join("|", reply.getGreeting(), reply.getNote(), answer);
  }

  private static Outcome call(Greeter greeter, Order order) {
    Outcome.Builder outcome = Outcome.newBuilder();
    order.getAttachmentsMap().forEach(RpcContext.getClientAttachment()::setAttachment);
    try {
      outcome.setReply(greeter.sayHello(order.getRequest()));
    } catch (RuntimeException e) {
      outcome.setExceptionClass(e.getClass().getName());
      outcome.setExceptionMessage(String.valueOf(e.getMessage()));
    }
    RpcContext.getClientResponseContext()
        .getObjectAttachments()
        .forEach((key, value) -> outcome.putAttachments(key, String.valueOf(value)));
    return outcome.build();
  }
}
