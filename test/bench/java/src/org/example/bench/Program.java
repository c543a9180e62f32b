package org.example.bench;

import bench.EchoOuterClass.Payload;
import java.io.PrintStream;
import org.apache.dubbo.common.serialize.protobuf.support.ProtobufUtils;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;

/** What the server and the client have in common. */
abstract class Program {
  /** The hosts file that build.sh writes has this name for 127.0.0.1. */
  static final String HOST = "loopback";

  /**
   * A day. Dubbo closes a connection after three silent heartbeats, and both programs are stopped
   * while other peers are measured.
   */
  static final int HEARTBEAT_MS = 86_400_000;

  /** Does the program's work, until the standard input closes. */
  abstract void run(PrintStream output) throws Exception;

  /** Runs the program with the standard output to itself, and exits without Dubbo's slow stop. */
  final void runAndExit() {
    PrintStream output = System.out;
    System.setOut(System.err);
    System.setProperty("dubbo.application.logger", "jdk");
    try {
      // serialization=protobuf parses only the classes that it has been shown.
      ProtobufUtils.marshaller(Payload.getDefaultInstance());
      ProtobufUtils.marshaller(RankingProto.RankRequest.getDefaultInstance());
      ProtobufUtils.marshaller(RankingProto.RankReply.getDefaultInstance());
      run(output);
    } catch (Throwable e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    Runtime.getRuntime().halt(0);
  }

  /** An application with no registry and no admin port. */
  static DubboBootstrap newApplication(String name) {
    ApplicationConfig application = new ApplicationConfig(name);
    application.setQosEnable(false);
    application.setEnableFileCache(false);
    return DubboBootstrap.getInstance()
        .application(application)
        .registry(new RegistryConfig(RegistryConfig.NO_AVAILABLE));
  }
}
