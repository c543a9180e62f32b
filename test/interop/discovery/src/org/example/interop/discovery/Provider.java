package org.example.interop.discovery;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.dubbo.common.config.ConfigurationUtils;
import org.apache.dubbo.config.DubboShutdownHook;
import org.apache.dubbo.config.ProtocolConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.model.ApplicationModel;

/**
 * An application that serves Census and PlainCensus. It reads `dubbo` and `tri` (each a port, 0 for
 * a free one, or absent), `label`, `group`, `version`, `token` and `note`, which it only publishes.
 */
final class Provider {
  private final DubboBootstrap application;
  private final List<String> ports = new ArrayList<>();
  private final AtomicInteger held = new AtomicInteger();
  private final CountDownLatch stopping = new CountDownLatch(1);
  private final List<Thread> stoppers = new ArrayList<>();

  Provider(DubboBootstrap application, Map<String, String> settings) throws IOException {
    this.application = application;
    int taken = 0;
    for (String name : List.of("dubbo", "tri")) {
      if (settings.containsKey(name)) {
        int port = Integer.parseInt(settings.get(name));
        taken = port == 0 ? freePortOtherThan(taken) : port;
        ProtocolConfig protocol = new ProtocolConfig(name, taken);
        protocol.setHost("loopback");
        application.protocol(protocol);
        ports.add(name + "=" + protocol.getPort());
      }
    }
    services(settings).forEach(application::service);
    application.start();
  }

  String ports() {
    return String.join("&", ports);
  }

  int held() {
    return held.get();
  }

  void extend(Map<String, String> settings) {
    for (ServiceConfig<?> service : services(settings)) {
      application.service(service);
      service.export();
    }
  }

  /**
   * Does what SIGTERM does, which closes every tri:// port of the process. Dubbo's hook unregisters
   * and closes the ports at once: the dubbo:// one when its consumers have left, and then tri://.
   * Under Spring it waits for Spring's hook, which first serves on until the services are idle.
   */
  void stop(boolean spring) throws InterruptedException {
    ApplicationModel model = application.getApplicationModel();
    model.getDefaultModule().setLifeCycleManagedExternally(spring);
    Thread hook = startStopper(new DubboShutdownHook(model));
    if (spring) {
      while (hook.isAlive() && hook.getState() != Thread.State.TIMED_WAITING) {
        Thread.sleep(1);
      }
      startStopper(new Thread(model.getDefaultModule()::destroy));
    }
    stopping.countDown();
  }

  void awaitStop() throws InterruptedException {
    for (Thread stopper : stoppers) {
      stopper.join();
    }
    // The hook's deadline holds for the whole process.
    ConfigurationUtils.setExpectedShutdownTime(Long.MAX_VALUE);
  }

  private Thread startStopper(Thread stopper) {
    stoppers.add(stopper);
    stopper.start();
    return stopper;
  }

  private List<ServiceConfig<?>> services(Map<String, String> settings) {
    String label = settings.get("label");
    PlainCensus plain = question -> answer(label, question);
    Census generated =
        new DubboCensusTriple.CensusImplBase() {
          @Override
          public Answer visit(Question question) {
            return answer(label, question);
          }
        };
    return List.of(
        service(Census.class, generated, settings), service(PlainCensus.class, plain, settings));
  }

  private Answer answer(String label, Question question) {
    try {
      if (question.getHoldAt().equals(label)) {
        held.incrementAndGet();
        stopping.await();
      }
      if (question.getHoldAt().isEmpty() || question.getHoldAt().equals(label)) {
        Thread.sleep(question.getWorkMs());
      }
    } catch (InterruptedException e) {
      throw new IllegalStateException("the handler was interrupted", e);
    }
    String protocol = RpcContext.getServiceContext().getUrl().getProtocol();
    return Answer.newBuilder().setLabel(label).setProtocol(protocol).build();
  }

  private static <T> ServiceConfig<T> service(
      Class<T> type, T implementation, Map<String, String> settings) {
    ServiceConfig<T> service = new ServiceConfig<>();
    service.setInterface(type);
    service.setRef(implementation);
    service.setGroup(settings.get("group"));
    service.setVersion(settings.get("version"));
    service.setToken(settings.get("token"));
    if (settings.containsKey("note")) {
      service.setParameters(new HashMap<>(Map.of("note", settings.get("note"))));
    }
    return service;
  }

  /**
   * Dubbo reads port 0 as its default, so the system is asked for a port beforehand. It may offer
   * the same one again until Dubbo has bound it.
   */
  private static int freePortOtherThan(int taken) throws IOException {
    try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort() != taken ? socket.getLocalPort() : freePortOtherThan(taken);
    }
  }
}
