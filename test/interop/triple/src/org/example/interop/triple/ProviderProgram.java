package org.example.interop.triple;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.dubbo.common.utils.StringUtils;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.model.FrameworkModel;

/**
 * Serves Relay and PlainRelay on tri://. Its commands:
 *
 * <pre>
 * export QUERY   starts an application with these URL parameters, and answers with its port
 * handled PORT   answers with the number of requests that have reached a handler
 * aborted PORT   answers with the number of streams whose handler was told of an error
 * release PORT   lets the oldest blocked handler go on
 * stop           begins the graceful stop, which Dubbo applies to every tri:// port of a process
 * </pre>
 *
 * Each is exported in the group "blue" at version 1.0.0, in "green" at 2.0, and with neither.
 */
public final class ProviderProgram extends Program {
  private final Map<String, JavaRelay.Controls> controls = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    new ProviderProgram().run();
  }

  @Override
  String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "export":
        return export(words[1]);
      case "handled":
        return controls.get(words[1]).handled.toString();
      case "aborted":
        return controls.get(words[1]).aborted.toString();
      case "release":
        controls.get(words[1]).blocked.remove().release();
        return "ok";
      case "stop":
        new Thread(FrameworkModel::destroyAll).start();
        return "ok";
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private String export(String query) throws IOException {
    ProtocolConfig protocol = new ProtocolConfig("tri", freePort());
    protocol.setHost("loopback");
    protocol.setParameters(new HashMap<>(StringUtils.parseQueryString(query)));
    DubboBootstrap application = newApplication("java-provider").protocol(protocol);
    JavaRelay.Controls shared = new JavaRelay.Controls();
    application.start();
    // One at a time, since the first export also gets the calls that match none.
    for (String group : new String[] {"", "blue", "green"}) {
      JavaRelay relay = new JavaRelay(group, shared);
      for (ServiceConfig<?> service :
          List.of(
              service(Relay.class, relay.new Generated(), group),
              service(PlainRelay.class, relay, group))) {
        service.setToken(protocol.getParameters().get("token"));
        application.service(service);
        service.export();
      }
    }
    String port = protocol.getPort().toString();
    controls.put(port, shared);
    return port;
  }

  private static <T> ServiceConfig<T> service(Class<T> type, T implementation, String group) {
    ServiceConfig<T> service = new ServiceConfig<>();
    service.setInterface(type);
    service.setRef(implementation);
    if (!group.isEmpty()) {
      service.setGroup(group);
      service.setVersion(group.equals("blue") ? "1.0.0" : "2.0");
    }
    return service;
  }

  /** Dubbo reads port 0 as its default, so the system is asked for a port beforehand. */
  private static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }
}
