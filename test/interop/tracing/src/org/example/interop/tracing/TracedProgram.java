package org.example.interop.tracing;

import com.google.protobuf.Empty;
import com.google.protobuf.StringValue;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.model.FrameworkModel;
import org.example.interop.Greeter;
import org.example.interop.GreeterProto.HelloReply;
import org.example.interop.GreeterProto.HelloRequest;

/**
 * Both ends of a trace, each an application with Dubbo's own tracing. It takes one command a line,
 * and exits when its input closes.
 *
 * <pre>
 * trace ENDPOINT TYPE   gives later applications their collector and their propagation type
 * export PROTOCOL       starts "java-provider", and answers with its port
 * greet URL NAME        starts "java-consumer", calls once, and answers with the greeting
 * </pre>
 */
public final class TracedProgram {
  private static final class PlainGreeter implements Greeter {
    @Override
    public HelloReply sayHello(HelloRequest request) {
      return HelloReply.newBuilder().setGreeting("Hello, " + request.getName()).build();
    }

    @Override
    public Empty tell(StringValue text) {
      throw new UnsupportedOperationException("tell");
    }
  }

  public static void main(String[] arguments) throws IOException {
    PrintStream toTest = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");

    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      try {
        toTest.println(obey(line.split(" ")));
      } catch (Exception e) {
        e.printStackTrace();
        toTest.println("failed: " + e.toString().replace('\n', ' '));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static String obey(String[] words) throws IOException {
    switch (words[0]) {
      case "trace":
        trace(words[1], words[2]);
        return "ok";
      case "export":
        return export(words[1]);
      case "greet":
        return greet(words[1], words[2]);
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private static void trace(String endpoint, String propagation) {
    System.setProperty("dubbo.tracing.enabled", "true");
    System.setProperty("dubbo.tracing.sampling.probability", "1");
    System.setProperty("dubbo.tracing.propagation.type", propagation);
    // Without Spring Boot, Dubbo ignores tracing-exporter.otlp-config.
    System.setProperty("dubbo.tracing.tracingExporter.otlpConfig.endpoint", endpoint);
  }

  private static String export(String protocolName) throws IOException {
    ProtocolConfig protocol = new ProtocolConfig(protocolName, freePort());
    protocol.setHost("loopback");
    ServiceConfig<Greeter> service = new ServiceConfig<>();
    service.setInterface(Greeter.class);
    service.setRef(new PlainGreeter());
    newApplication("java-provider").protocol(protocol).service(service).start();
    return protocol.getPort().toString();
  }

  private static String greet(String url, String name) {
    ReferenceConfig<Greeter> reference = new ReferenceConfig<>();
    reference.setInterface(Greeter.class);
    reference.setUrl(url);
    reference.setTimeout(30_000);
    newApplication("java-consumer").reference(reference).start();
    HelloRequest request = HelloRequest.newBuilder().setName(name).build();
    try {
      return reference.get().sayHello(request).getGreeting();
    } finally {
      reference.destroy();
    }
  }

  /** An application that shares nothing with others, and has no registry and no admin port. */
  private static DubboBootstrap newApplication(String name) {
    ApplicationConfig application = new ApplicationConfig(name);
    application.setQosEnable(false);
    application.setEnableFileCache(false);
    application.setDumpEnable(false);
    Logger.getLogger("").setLevel(Level.WARNING);
    return DubboBootstrap.newInstance(new FrameworkModel())
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));
  }

  /** Dubbo reads port 0 as 20880, so the system is asked for a port beforehand. */
  private static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }
}
