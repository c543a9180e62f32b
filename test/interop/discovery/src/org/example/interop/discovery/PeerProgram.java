package org.example.interop.discovery;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.dubbo.common.config.ConfigurationUtils;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.model.FrameworkModel;

/**
 * Holds Dubbo applications that use registries. A test drives it with one command a line, and it
 * exits when its input closes. A QUERY is percent-encoded. Its commands:
 *
 * <pre>
 * provide APP QUERY   starts a provider, and answers with its ports as a query
 * extend APP QUERY    exports the services again, under another group or version
 * held APP            answers with the number of calls that wait for the provider's stop
 * stop APP HOW        begins the graceful stop, as with "spring" or "without"
 * stopped APP         waits for its end
 * consume APP QUERY   starts an application for references
 * refer APP QUERY     answers with an ID
 * visit ID            makes a call, and answers with "LABEL on PROTOCOL"
 * work ID MS          makes a call that takes so long, and answers with the label
 * ask ID BASE64       makes a call with that Question, and answers with the label
 * two ID N            makes call N of those in ShardCalls, and answers with the label
 * many ID N           the same for the other method
 * providers ID        answers with the number of providers that the reference may choose from
 * level ID            answers which list the reference uses: "interface" or "instance"
 * parameter ID KEY    answers with a parameter of the first provider in it
 * reports ID          answers with the number of providers whose load the balancer has heard of
 * load ID MS          keeps making calls that take so long
 * served ID LABEL     answers with the number of those calls that a provider has answered
 * rest ID             ends the load, and answers with its failures or "none"
 * reset               ends every application at once
 * </pre>
 */
public final class PeerProgram {
  private final Map<String, Provider> providers = new HashMap<>();
  private final Map<String, DubboBootstrap> consumers = new HashMap<>();
  private final List<Reference> references = new ArrayList<>();

  public static void main(String[] arguments) throws Exception {
    PrintStream toTest = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    // See kLoopback in cluster.h.
    System.setProperty("DUBBO_IP_TO_REGISTRY", "2130706433");

    PeerProgram program = new PeerProgram();
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      try {
        toTest.println(program.obey(line.split(" ", -1)));
      } catch (Exception e) {
        toTest.println("failed: " + describe(e));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  static String describe(Throwable error) {
    String text = error.toString().replace('\n', ' ');
    return error.getCause() == null ? text : text + " <- " + describe(error.getCause());
  }

  private String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "provide":
        Map<String, String> settings = parse(words[2]);
        Provider provider = new Provider(newApplication(words[1], settings), settings);
        providers.put(words[1], provider);
        return provider.ports();
      case "extend":
        providers.get(words[1]).extend(parse(words[2]));
        return "ok";
      case "held":
        return String.valueOf(providers.get(words[1]).held());
      case "stop":
        providers.get(words[1]).stop(words[2].equals("spring"));
        return "ok";
      case "stopped":
        providers.remove(words[1]).awaitStop();
        return "ok";
      case "consume":
        consumers.put(words[1], newApplication(words[1], parse(words[2])).start());
        return "ok";
      case "refer":
        references.add(new Reference(consumers.get(words[1]), parse(words[2])));
        return String.valueOf(references.size() - 1);
      case "reset":
        reset();
        return "ok";
      default:
        return references.get(Integer.parseInt(words[1])).obey(words);
    }
  }

  private void reset() throws InterruptedException {
    for (Reference reference : references) {
      reference.rest();
    }
    // With its deadline in the past, a stop waits for nothing.
    ConfigurationUtils.setExpectedShutdownTime(0);
    FrameworkModel.destroyAll();
    ConfigurationUtils.setExpectedShutdownTime(Long.MAX_VALUE);
    providers.clear();
    consumers.clear();
    references.clear();
  }

  /**
   * An application that shares nothing with others, and has no admin port and no cache files. It
   * reads `registry` (addresses with "|" between), `root`, `username`, `password`, `register-mode`
   * and `metadata-type`.
   */
  private static DubboBootstrap newApplication(String name, Map<String, String> settings) {
    ApplicationConfig application = new ApplicationConfig(name);
    application.setQosEnable(false);
    application.setEnableFileCache(false);
    application.setDumpEnable(false);
    application.setRegisterMode(settings.get("register-mode"));
    application.setMetadataType(settings.get("metadata-type"));

    // Dubbo makes the default application in any case, and closes no port while one is left.
    DubboBootstrap bootstrap =
        DubboBootstrap.getInstance(new FrameworkModel().defaultApplication())
            .application(application);
    for (String address : settings.get("registry").split("\\|")) {
      RegistryConfig registry = new RegistryConfig(address.replace("127.0.0.1", "loopback"));
      registry.setId(registry.getProtocol());
      Optional.ofNullable(settings.get("root")).ifPresent(registry::setGroup);
      Optional.ofNullable(settings.get("username")).ifPresent(registry::setUsername);
      Optional.ofNullable(settings.get("password")).ifPresent(registry::setPassword);
      bootstrap.registry(registry);
    }
    return bootstrap;
  }

  private static Map<String, String> parse(String query) {
    Map<String, String> settings = new HashMap<>();
    for (String item : query.split("&")) {
      String[] parts = item.split("=", 2);
      if (parts.length == 2) {
        settings.put(parts[0], URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
      }
    }
    return settings;
  }
}
