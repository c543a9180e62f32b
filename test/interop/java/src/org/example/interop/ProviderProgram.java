package org.example.interop;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import org.apache.dubbo.common.utils.StringUtils;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.GracefulShutdown;
import org.apache.dubbo.rpc.model.FrameworkModel;

/**
 * Serves Greeter and StubGreeter. Its commands:
 *
 * <pre>
 * export QUERY    starts an application with these URL parameters, and answers with its port
 * stub-url PORT   answers with the URL that Dubbo publishes for StubGreeter on that port
 * event           waits for what a handler reports next: "blocked" or "told TEXT"
 * release         lets one blocked handler go on
 * readonly PORT   sends the read-only event to the consumers on that port
 * </pre>
 */
public final class ProviderProgram extends Program {
  /** The group and version of each service on a port. */
  private static final String[][] SERVICES = {{"", ""}, {"blue", "1.0"}, {"green", "1.0"}};

  private final Map<String, FrameworkModel> frameworkOfPort = new HashMap<>();
  private final Map<String, ServiceConfig<StubGreeter>> stubOfPort = new HashMap<>();
  private final BlockingQueue<String> events = new LinkedBlockingQueue<>();
  private final Semaphore releases = new Semaphore(0);

  public static void main(String[] arguments) throws Exception {
    new ProviderProgram().run();
  }

  @Override
  String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "export":
        return export(words[1]);
      case "stub-url":
        return stubOfPort.get(words[1]).getExportedUrls().get(0).toFullString();
      case "event":
        return events.take();
      case "release":
        releases.release();
        return "ok";
      case "readonly":
        GracefulShutdown.getGracefulShutdowns(frameworkOfPort.get(words[1]))
            .forEach(GracefulShutdown::readonly);
        return "ok";
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private String export(String query) throws IOException {
    DubboBootstrap application = newApplication("java-provider");
    ProtocolConfig protocol = new ProtocolConfig("dubbo", freePort());
    protocol.setHost("loopback");
    protocol.setParameters(StringUtils.parseQueryString(query));
    application.protocol(protocol);
    for (String[] key : SERVICES) {
      ServiceConfig<Greeter> service = new ServiceConfig<>();
      service.setInterface(Greeter.class);
      service.setRef(new JavaGreeter(key[0] + ":" + key[1], events, releases));
      if (!key[0].isEmpty()) {
        service.setGroup(key[0]);
        service.setVersion(key[1]);
      }
      application.service(service);
    }
    ServiceConfig<StubGreeter> stub = new ServiceConfig<>();
    stub.setInterface(StubGreeter.class);
    stub.setRef(new JavaStubGreeter());
    application.service(stub).start();
    String port = protocol.getPort().toString();
    frameworkOfPort.put(port, application.getApplicationModel().getFrameworkModel());
    stubOfPort.put(port, stub);
    return port;
  }

  /** Dubbo reads port 0 as 20880, so the system is asked for a port beforehand. */
  private static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }
}
