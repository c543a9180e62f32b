package org.example.interop.mirror;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * Sends the same values to its own provider of Mirror and to another, and compares the outcomes.
 * It reads one command a line, answers each with one line, and exits when its input closes.
 *
 * <pre>
 * export PROTOCOL
 *     answers with the port of its own provider
 * compare PROTOCOL SERIALIZATION PORT SUITE SEED COUNT
 *     answers as {@link Tally} does. SUITE is listed, random, exceptions, calls or generic;
 *     only random uses SEED and COUNT
 * compare-http PORT
 *     the same for JSON over HTTP/1.1 on a tri port, which needs Dubbo 3.3
 * uncarried PROTOCOL SERIALIZATION [SUITE]
 *     answers with the cases, by default of listed, that its own provider changes or fails
 * </pre>
 */
public final class MirrorProgram {
  private final Echo echo = new Echo();
  private final Optional<TripleSupport> triple = TripleSupport.load();
  private final Map<String, Integer> ports = Provider.start(echo, triple);
  private final Map<String, Endpoint> endpoints = new HashMap<>();

  public static void main(String[] arguments) throws IOException {
    PrintStream toTest = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    try {
      new MirrorProgram().answerCommands(toTest);
    } catch (RuntimeException | Error e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  private void answerCommands(PrintStream toTest) throws IOException {
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      String answer;
      try {
        answer = obey(line.split(" "));
      } catch (Exception e) {
        answer = "failed: " + e + " at " + Arrays.toString(e.getStackTrace());
      }
      toTest.println(answer.replaceAll("[\r\n]", " "));
    }
  }

  private String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "export":
        return String.valueOf(port(words[1]));
      case "compare":
        List<Case> cases = suite(
            words[4], words[1], words[2], Long.parseLong(words[5]), Integer.parseInt(words[6]));
        return comparison(words[1], words[2])
            .against(endpoint(words[1], words[2], Integer.parseInt(words[3])), cases);
      case "compare-http":
        return triple.orElseThrow().compareHttp(port("tri"), Integer.parseInt(words[1]));
      case "uncarried":
        String name = words.length > 3 ? words[3] : "listed";
        return comparison(words[1], words[2]).uncarried(suite(name, words[1], words[2], 0, 200));
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  private List<Case> suite(
      String name, String protocol, String serialization, long seed, int count) {
    Dialect dialect = new Dialect(serialization);
    List<Case> cases = new ArrayList<>();
    switch (name) {
      case "listed":
        cases.addAll(UntypedCases.all());
        cases.addAll(TypedCases.all(dialect));
        cases.addAll(GraphCases.all(dialect));
        return cases;
      case "random":
        return RandomCases.generate(dialect, seed, count);
      case "exceptions":
        cases.addAll(ExceptionCases.all());
        cases.removeIf(each -> !dialect.readsConcurrentExceptions()
            && Set.of("ExecutionException", "CompletionException").contains(each.name));
        return cases;
      case "calls":
        cases.addAll(CallCases.all());
        if (protocol.equals("tri")) {
          cases.addAll(triple.orElseThrow().flowCases());
        }
        return cases;
      case "generic":
        return GenericCases.all();
      default:
        throw new IllegalArgumentException("unknown suite " + name);
    }
  }

  private Comparison comparison(String protocol, String serialization) {
    return new Comparison(echo, endpoint(protocol, serialization, port(protocol)));
  }

  private Endpoint endpoint(String protocol, String serialization, int port) {
    String url = protocol + "://loopback:" + port + "?serialization=" + serialization
        + "&prefer.serialization=" + serialization;
    return endpoints.computeIfAbsent(url, Endpoint::new);
  }

  private int port(String protocol) {
    return Objects.requireNonNull(ports.get(protocol), "this release lacks " + protocol);
  }
}
