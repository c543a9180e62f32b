package org.example.interop.orders;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/**
 * A program that a test drives with one command a line. It exits when its input closes. It uses
 * only what Dubbo has had since 2.7.
 */
abstract class Program {
  /** Carries out a command, given as its words, and returns the line that answers it. */
  abstract String obey(String[] words) throws Exception;

  final void run() throws IOException {
    PrintStream toTest = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      String answer;
      try {
        answer = obey(line.split(" ", -1));
      } catch (Exception | AssertionError e) {
        answer = "failed: " + e + " at " + Arrays.toString(e.getStackTrace());
      }
      toTest.println(answer.replace('\n', ' '));
    }
    Runtime.getRuntime().halt(0);
  }

  /** Dubbo's defaults, but for having no registry and no admin port. */
  static DubboBootstrap application(String name) {
    ApplicationConfig application = new ApplicationConfig(name);
    application.setQosEnable(false);
    return DubboBootstrap.getInstance()
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));
  }
}
