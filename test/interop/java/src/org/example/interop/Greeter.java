package org.example.interop;

import com.google.protobuf.Empty;
import com.google.protobuf.StringValue;
import org.example.interop.GreeterProto.HelloReply;
import org.example.interop.GreeterProto.HelloRequest;

/** The service of greeter.proto, as a Java user would declare it. */
public interface Greeter {
  HelloReply sayHello(HelloRequest request);

  Empty tell(StringValue text);
}
