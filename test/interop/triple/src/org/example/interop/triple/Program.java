package org.example.interop.triple;

import com.google.protobuf.ByteString;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.model.FrameworkModel;

/**
 * A program that a test drives with one command a line. It exits when its input closes. Each knows
 * `frames PORT`, which answers with the HTTP/2 frames on that port since it was last asked.
 */
abstract class Program {
  /** Carries out a command, given as its words, and returns the line that answers it. */
  abstract String obey(String[] words) throws Exception;

  final void run() throws Exception {
    PrintStream toTest = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    FrameLog frames = new FrameLog();

    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      String[] words = line.split(" ", -1);
      try {
        toTest.println(words[0].equals("frames") ? frames.take(words[1]) : obey(words));
      } catch (Exception e) {
        e.printStackTrace();
        toTest.println("failed: " + e.toString().replace('\n', ' '));
      }
    }
    Runtime.getRuntime().halt(0);
  }

  /** An application that shares nothing with others, and has no registry and no admin port. */
  static DubboBootstrap newApplication(String name) {
    ApplicationConfig application = new ApplicationConfig(name);
    application.setQosEnable(false);
    application.setEnableFileCache(false);
    application.setDumpEnable(false);
    // Dubbo would print a stack for each of the failures that the tests ask for.
    Logger.getLogger("").setLevel(Level.OFF);
    return DubboBootstrap.newInstance(new FrameworkModel())
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));
  }

  /** Attachments in the form that relay.proto describes. */
  static Map<String, ByteString> describe(Map<String, Object> attachments) {
    Map<String, ByteString> described = new HashMap<>();
    attachments.forEach(
        (key, value) -> {
          if (value instanceof byte[]) {
            described.put(key + "-bin", ByteString.copyFrom((byte[]) value));
          } else {
            described.put(key, ByteString.copyFromUtf8(String.valueOf(value)));
          }
        });
    return described;
  }
}
