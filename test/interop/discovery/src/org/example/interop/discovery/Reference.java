package org.example.interop.discovery;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.registry.client.InstanceAddressURL;
import org.apache.dubbo.rpc.AdaptiveMetrics;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.cluster.ClusterInvoker;

/**
 * A consumer that never retries. It reads `type` ("Census", "PlainCensus" or "Shard"), `protocol`,
 * `group`, `version`, `loadbalance` and `migration.step`. With `defaults` it keeps Java's timeout
 * and retries. PeerProgram lists its commands.
 */
final class Reference {
  private static final int CALLERS = 2;
  // Dubbo drops a provider that has left the list without waiting for a thread that has just chosen
  // it. Such a call is never sent, and nothing that the provider does can save it.
  private static final String OWN_RACE = "This invoker has been destroyed!";
  private static final Map<String, Class<?>> TYPES =
      Map.of("Census", Census.class, "PlainCensus", PlainCensus.class, "Shard", Shard.class);

  private final DubboBootstrap application;
  private final ClusterInvoker<?> cluster;
  private final Object proxy;
  private final List<Thread> callers = new ArrayList<>();
  private final Map<String, Integer> served = new ConcurrentHashMap<>();
  private final AtomicInteger failures = new AtomicInteger();
  private volatile String firstFailure;
  private volatile boolean resting;

  Reference(DubboBootstrap application, Map<String, String> settings) {
    this.application = application;
    ReferenceConfig<Object> reference =
        new ReferenceConfig<>(application.getApplicationModel().getDefaultModule());
    reference.setInterface(TYPES.get(settings.get("type")));
    reference.setProtocol(settings.get("protocol"));
    reference.setGroup(settings.get("group"));
    reference.setVersion(settings.get("version"));
    reference.setLoadbalance(settings.get("loadbalance"));
    if (!settings.containsKey("defaults")) {
      reference.setRetries(0);
      reference.setTimeout(30_000);
    }
    if (settings.containsKey("migration.step")) {
      reference.setParameters(
          new HashMap<>(Map.of("migration.step", settings.get("migration.step"))));
    }
    proxy = reference.get();
    cluster = (ClusterInvoker<?>) reference.getInvoker();
  }

  String obey(String[] words) throws Exception {
    switch (words[0]) {
      case "visit":
        Answer answer = visit(Question.getDefaultInstance());
        return answer.getLabel() + " on " + answer.getProtocol();
      case "work":
        return visit(Question.newBuilder().setWorkMs(Integer.parseInt(words[2])).build()).getLabel();
      case "ask":
        return visit(Question.parseFrom(Base64.getDecoder().decode(words[2]))).getLabel();
      case "two":
        return ShardCalls.two((Shard) proxy, Integer.parseInt(words[2]));
      case "many":
        return ShardCalls.many((Shard) proxy, Integer.parseInt(words[2]));
      case "providers":
        return String.valueOf(cluster.getDirectory().getAllInvokers().size());
      case "level":
        return firstProvider() instanceof InstanceAddressURL ? "instance" : "interface";
      case "parameter":
        // An instance's URL stands for all of its services, and asks the context for the one meant.
        RpcContext.getServiceContext().setConsumerUrl(cluster.getDirectory().getConsumerUrl());
        return String.valueOf(firstProvider().getParameter(words[2]));
      case "reports":
        return String.valueOf(countLoadReports());
      case "load":
        for (int i = 0; i < CALLERS; ++i) {
          callers.add(new Thread(() -> keepCalling(Integer.parseInt(words[2]))));
        }
        callers.forEach(Thread::start);
        return "ok";
      case "served":
        return served.getOrDefault(words[2], 0).toString();
      case "rest":
        rest();
        return failures.get() == 0 ? "none" : failures + " failures, first " + firstFailure;
      default:
        throw new IllegalArgumentException("unknown command " + words[0]);
    }
  }

  void rest() throws InterruptedException {
    resting = true;
    for (Thread caller : callers) {
      caller.join();
    }
  }

  private Answer visit(Question question) {
    return proxy instanceof Census
        ? ((Census) proxy).visit(question)
        : ((PlainCensus) proxy).visit(question);
  }

  private URL firstProvider() {
    return cluster.getDirectory().getAllInvokers().get(0).getUrl();
  }

  private void keepCalling(int workMs) {
    Question question = Question.newBuilder().setWorkMs(workMs).build();
    long end = System.nanoTime() + TimeUnit.MINUTES.toNanos(15);
    while (!resting && failures.get() < 100 && System.nanoTime() < end) {
      try {
        served.merge(visit(question).getLabel(), 1, Integer::sum);
      } catch (RuntimeException e) {
        String failure = PeerProgram.describe(e);
        if (!failure.endsWith(OWN_RACE) && failures.getAndIncrement() == 0) {
          firstFailure = failure;
        }
      }
    }
  }

  /** Dubbo removes `lb_adaptive` from a reply, and keeps what it said in private fields. */
  private int countLoadReports() throws ReflectiveOperationException {
    AdaptiveMetrics all =
        application.getApplicationModel().getBeanFactory().getBean(AdaptiveMetrics.class);
    int reports = 0;
    for (Object one : ((Map<?, ?>) read(all, "metricsStatistics")).values()) {
      long age = System.currentTimeMillis() - (Long) read(one, "currentProviderTime");
      if (Math.abs(age) < 600_000) {
        ++reports;
      }
    }
    return reports;
  }

  private static Object read(Object metrics, String name) throws ReflectiveOperationException {
    Field field = AdaptiveMetrics.class.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(metrics);
  }
}
