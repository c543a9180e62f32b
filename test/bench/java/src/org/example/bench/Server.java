package org.example.bench;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;

/**
 * Serves every work on a dubbo:// port, and plain objects on a tri:// port too. It prints both
 * ports, and exits when its input closes.
 */
public final class Server extends Program {
  /** By default nothing may wait for one of the 200 threads, so 256 calls in flight would fail. */
  private static final int QUEUED_CALLS = 65_536;

  public static void main(String[] arguments) {
    new Server().runAndExit();
  }

  @Override
  void run(PrintStream output) throws IOException {
    ProtocolConfig dubbo = protocol("dubbo");
    ProtocolConfig tri = protocol("tri");
    newApplication("bench-server")
        .protocols(List.of(dubbo, tri))
        .service(service(Echo.class, request -> request, dubbo))
        .service(service(ProtobufRanker.class, Ranking::rankMessages, dubbo))
        .service(service(Ranker.class, Ranking::rankObjects, dubbo, tri))
        .start();
    output.println(dubbo.getPort() + " " + tri.getPort());
    System.in.transferTo(OutputStream.nullOutputStream());
  }

  private static ProtocolConfig protocol(String name) throws IOException {
    ProtocolConfig protocol = new ProtocolConfig(name, freePort());
    protocol.setHost(HOST);
    protocol.setHeartbeat(HEARTBEAT_MS);
    protocol.setQueues(QUEUED_CALLS);
    return protocol;
  }

  private static <T> ServiceConfig<T> service(
      Class<T> type, T handler, ProtocolConfig... protocols) {
    ServiceConfig<T> service = new ServiceConfig<>();
    service.setInterface(type);
    service.setRef(handler);
    service.setProtocols(new ArrayList<>(List.of(protocols)));
    // Dubbo refuses a call in any other, and answers in the one that it was asked in.
    service.setSerialization("hessian2");
    service.setPreferSerialization(type == Ranker.class ? "hessian2,fastjson2" : "hessian2,protobuf");
    return service;
  }

  /** Dubbo reads port 0 as 20880, so the system is asked for a port beforehand. */
  private static int freePort() throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }
}
