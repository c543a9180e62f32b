package org.example.interop;

import com.google.protobuf.Empty;
import com.google.protobuf.StringValue;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.dubbo.common.serialize.protobuf.support.ProtobufUtils;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.model.FrameworkModel;
import org.example.interop.GreeterProto.HelloReply;
import org.example.interop.GreeterProto.HelloRequest;

/** A program that a test drives with one command a line. It exits when its input closes. */
abstract class Program {
  private static final PrintStream TO_TEST =
      new PrintStream(System.out, true, StandardCharsets.UTF_8);

  /** Carries out a command, given as its words, and returns the line that answers it. */
  abstract String obey(String[] words) throws Exception;

  final void run() throws Exception {
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    // serialization=protobuf parses only the classes that it has been shown.
    ProtobufUtils.marshaller(HelloRequest.getDefaultInstance());
    ProtobufUtils.marshaller(HelloReply.getDefaultInstance());
    ProtobufUtils.marshaller(StubRequest.getDefaultInstance());
    ProtobufUtils.marshaller(StubReply.getDefaultInstance());
    ProtobufUtils.marshaller(StringValue.getDefaultInstance());
    ProtobufUtils.marshaller(Empty.getDefaultInstance());

    BufferedReader commands =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      try {
        TO_TEST.println(obey(line.split(" ", -1)));
      } catch (Exception e) {
        e.printStackTrace();
        TO_TEST.println("failed: " + e.toString().replace('\n', ' '));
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
    return DubboBootstrap.newInstance(new FrameworkModel())
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));
  }
}
