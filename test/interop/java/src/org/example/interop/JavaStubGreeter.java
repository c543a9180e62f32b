package org.example.interop;

import java.util.Objects;
import org.apache.dubbo.rpc.RpcContext;

/** Does what stub_greeter.proto describes, on the base class that Dubbo generates. */
final class JavaStubGreeter extends DubboStubGreeterTriple.StubGreeterImplBase {
  @Override
  public StubReply sayHello(StubRequest request) {
    if (request.getName().isEmpty()) {
      throw new IllegalStateException("no name");
    }
    RpcContext.getServerContext().setAttachment("answer", request.getName());
    return StubReply.newBuilder()
        .setGreeting("Hello, " + request.getName())
        .setNote(Objects.toString(RpcContext.getServerAttachment().getAttachment("note"), ""))
        .build();
  }
}
