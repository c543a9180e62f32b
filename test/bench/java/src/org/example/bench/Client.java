package org.example.bench;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.rpc.model.ModuleModel;

/**
 * Does one run for each line of {@link Settings} on its input, and prints its figures as a line of
 * JSON. It lives until its input closes, so that compiled code lasts from run to run.
 */
public final class Client extends Program {
  /** Only there to catch a hang. */
  private static final int TIMEOUT_MS = 120_000;

  /** By URL. Those to one port share a connection. */
  private final Map<String, Object> proxies = new HashMap<>();

  private ModuleModel module;

  public static void main(String[] arguments) {
    new Client().runAndExit();
  }

  @Override
  void run(PrintStream output) throws Exception {
    module = newApplication("bench-client").start().getApplicationModel().getDefaultModule();
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      if (!line.isBlank()) {
        Settings settings = new Settings(line);
        output.println(new Load(settings, () -> newCaller(settings)).run());
      }
    }
  }

  private Caller newCaller(Settings settings) {
    switch (settings.work) {
      case "echo":
        return new Caller.OfEcho(proxy(Echo.class, settings), settings.payloadBytes);
      case "rank":
        return new Caller.OfMessages(proxy(ProtobufRanker.class, settings));
      case "rank-mapped":
      case "rank-small":
      case "rank-text":
        return new Caller.OfObjects(
            proxy(Ranker.class, settings), Ranking.newRequest(settings.work));
      default:
        throw new IllegalArgumentException(
            "--work is echo, rank, rank-mapped, rank-small or rank-text, not " + settings.work);
    }
  }

  private <T> T proxy(Class<T> service, Settings settings) {
    String url =
        (settings.scheme + "://" + HOST + ":" + settings.port + "/" + service.getName())
            + ("?serialization=" + settings.serialization)
            + ("&prefer.serialization=" + settings.serialization)
            + ("&heartbeat=" + HEARTBEAT_MS)
            + ("&connect.timeout=" + TIMEOUT_MS)
            + ("&async=" + settings.isCallback());
    return service.cast(proxies.computeIfAbsent(url, unused -> refer(service, url)));
  }

  private <T> T refer(Class<T> service, String url) {
    ReferenceConfig<T> reference = new ReferenceConfig<>(module);
    reference.setInterface(service);
    reference.setUrl(url);
    reference.setTimeout(TIMEOUT_MS);
    reference.setRetries(0);
    return reference.get();
  }
}
