package org.example.interop.grpc;

import io.grpc.Server;
import io.grpc.testing.integration.TestServiceClient;
import io.grpc.testing.integration.TestServiceServer;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Runs gRPC's official interop programs any number of times in one JVM. It takes a command a line
 * and answers each with a line:
 *
 * <pre>
 * client FLAG...        runs the official client; answers "ok"
 * server FLAG...        starts the official server; answers with its port
 * compression TLS       starts a server for the compression cases; answers with its port
 * health NAME STATUS    starts a server with the stock health service; answers with its port
 * pings MILLIS          starts a server that allows a ping that often; answers with its port
 * </pre>
 *
 * <p>Their main methods end the JVM or never return, so this takes the same steps by reflection.
 */
public final class Program {
  public static void main(String[] unused) throws Exception {
    PrintStream answers = System.out;
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = commands.readLine()) != null; ) {
      String[] words = line.split(" ");
      try {
        answers.println(run(words[0], Arrays.copyOfRange(words, 1, words.length)));
      } catch (Throwable failure) {
        failure.printStackTrace();
        answers.println(failure.toString().replace('\n', ' '));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  private static Object run(String command, String[] arguments) throws Throwable {
    switch (command) {
      case "client":
        runOfficialClient(arguments);
        return "ok";
      case "server":
        return portOf(startOfficialServer(arguments));
      case "compression":
        return portOf(StockServers.startCompression(Boolean.parseBoolean(arguments[0])));
      case "health":
        return portOf(StockServers.startHealth(arguments[0], arguments[1]));
      case "pings":
        return portOf(StockServers.startAllowingPings(Long.parseLong(arguments[0])));
      default:
        throw new IllegalArgumentException("unknown command " + command);
    }
  }

  private static void runOfficialClient(String[] flags) throws Throwable {
    TestServiceClient client = new TestServiceClient();
    call(client, "parseArgs", (Object) flags);
    call(client, "setUp");
    try {
      call(client, "run");
    } finally {
      call(client, "tearDown");
    }
  }

  private static Server startOfficialServer(String[] flags) throws Throwable {
    TestServiceServer official = new TestServiceServer();
    call(official, "parseArgs", (Object) flags);
    call(official, "start");
    Field server = TestServiceServer.class.getDeclaredField("server");
    server.setAccessible(true);
    return (Server) server.get(official);
  }

  private static int portOf(Server server) {
    for (SocketAddress address : server.getListenSockets()) {
      if (!((InetSocketAddress) address).getAddress().isLoopbackAddress()) {
        server.shutdownNow();
        throw new IllegalStateException(address + " is not on loopback");
      }
    }
    return server.getPort();
  }

  private static void call(Object target, String name, Object... arguments) throws Throwable {
    Class<?>[] types = Arrays.stream(arguments).map(Object::getClass).toArray(Class<?>[]::new);
    Method method = target.getClass().getDeclaredMethod(name, types);
    method.setAccessible(true);
    try {
      method.invoke(target, arguments);
    } catch (InvocationTargetException failure) {
      throw failure.getCause();
    }
  }
}
