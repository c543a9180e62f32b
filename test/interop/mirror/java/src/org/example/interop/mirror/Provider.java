package org.example.interop.mirror;

import com.example.mirror.Mirror;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** Exports the Java echo on Dubbo's defaults, but for having no registry and no admin port. */
final class Provider {
  private Provider() {}

  /** Returns the port of each protocol that this release has. */
  static Map<String, Integer> start(Mirror echo, Optional<TripleSupport> triple) {
    ApplicationConfig application = new ApplicationConfig("java-mirror");
    application.setQosEnable(false);
    DubboBootstrap bootstrap = DubboBootstrap.getInstance()
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));

    List<ProtocolConfig> protocols = new ArrayList<>(List.of(protocol("dubbo", 0)));
    if (triple.isPresent()) {
      ProtocolConfig tri = protocol("tri", protocols.get(0).getPort());
      protocols.add(tri);
      ServiceConfig<?> flow = triple.get().flowService();
      flow.setProtocol(tri);
      bootstrap.service(flow);
    }
    ServiceConfig<Mirror> mirror = service(Mirror.class, echo);
    mirror.setProtocols(protocols);
    bootstrap.protocols(protocols).service(mirror).start();
    return protocols.stream()
        .collect(Collectors.toMap(ProtocolConfig::getName, ProtocolConfig::getPort));
  }

  /** A service that only a socket can reach. */
  static <T> ServiceConfig<T> service(Class<T> type, T implementation) {
    ServiceConfig<T> service = new ServiceConfig<>();
    service.setInterface(type);
    service.setRef(implementation);
    service.setScope("remote");
    return service;
  }

  private static ProtocolConfig protocol(String name, int takenPort) {
    int port = freePort();
    while (port == takenPort) {
      port = freePort();
    }
    ProtocolConfig protocol = new ProtocolConfig(name, port);
    protocol.setHost("loopback");
    return protocol;
  }

  /** Dubbo reads port 0 as its default port, so the system is asked for one beforehand. */
  private static int freePort() {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
