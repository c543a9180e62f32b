package org.example.interop.mirror;

import com.example.mirror.Mirror;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.dubbo.common.Version;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.rpc.service.GenericService;

/** One provider, on one protocol and serialization. Each proxy is made on first use. */
final class Endpoint {
  /** Only catches a hang. */
  static final int TIMEOUT_MILLIS = 20_000;

  private final String url;
  private final Map<Class<?>, ReferenceConfig<?>> references = new HashMap<>();

  Endpoint(String url) {
    this.url = url;
  }

  Mirror mirror() {
    return proxy(Mirror.class);
  }

  /** GenericService stands for Mirror, called generically. */
  <T> T proxy(Class<T> type) {
    return type.cast(references.computeIfAbsent(type, this::newReference).get());
  }

  /** A failed call may cost the connection, and Dubbo takes about a second to make another. */
  void awaitRecovery(String failedCase) {
    Instant deadline = Instant.now().plusMillis(TIMEOUT_MILLIS);
    while (true) {
      try {
        mirror().any(null);
        return;
      } catch (RuntimeException e) {
        if (Instant.now().isAfter(deadline)) {
          throw new IllegalStateException(url + " is down after [" + failedCase + "]: " + e, e);
        }
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
      }
    }
  }

  private ReferenceConfig<?> newReference(Class<?> type) {
    ReferenceConfig<?> reference = new ReferenceConfig<>();
    if (type == GenericService.class) {
      reference.setInterface(Mirror.class.getName());
      reference.setGeneric("true");
    } else {
      reference.setInterface(type);
    }
    reference.setUrl(url);
    if (Version.getVersion().startsWith("2.")) {
      // Dubbo 2.7 puts no cluster in front of one address, and so drops the attachments of replies.
      reference.setUrl(url + ";" + url);
      reference.setCluster("failover");
    }
    reference.setScope("remote");
    reference.setTimeout(TIMEOUT_MILLIS);
    reference.setRetries(0);
    return reference;
  }
}
