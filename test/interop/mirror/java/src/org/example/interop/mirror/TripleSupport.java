package org.example.interop.mirror;

import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.apache.dubbo.config.ServiceConfig;

/** The part of the program that compiles only against Dubbo 3. */
interface TripleSupport {
  /** A provider of Flow, not yet exported. */
  ServiceConfig<?> flowService();

  List<Case> flowCases();

  /** Answers as {@link Tally} does. */
  String compareHttp(int javaPort, int otherPort) throws IOException;

  /** Empty if the program was built without that part. */
  static Optional<TripleSupport> load() {
    try {
      Class<?> type = Class.forName(TripleSupport.class.getPackageName() + ".Dubbo3Support");
      return Optional.of((TripleSupport) type.getDeclaredConstructor().newInstance());
    } catch (ClassNotFoundException e) {
      return Optional.empty();
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }
}
