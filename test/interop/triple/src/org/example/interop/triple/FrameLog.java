package org.example.interop.triple;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Keeps Netty's account of each HTTP/2 frame, so that a test can see what Java really sends. */
final class FrameLog extends Handler {
  /** Held because the logging system forgets a logger that nothing refers to. */
  private final List<Logger> loggers =
      List.of(Logger.getLogger("H2_CLIENT"), Logger.getLogger("H2_SERVER"));

  private final List<String> frames = new ArrayList<>();

  FrameLog() {
    for (Logger logger : loggers) {
      logger.setUseParentHandlers(false);
      logger.setLevel(Level.ALL);
      logger.addHandler(this);
    }
  }

  /** Removes the frames of connections to that port, and joins them with tabs. */
  synchronized String take(String port) {
    Predicate<String> onPort = Pattern.compile("127\\.0\\.0\\.1:" + port + "\\b").asPredicate();
    String taken =
        frames.stream()
            .filter(onPort)
            .map(frame -> frame.substring(frame.indexOf("] ") + 2).replaceAll("\\s", " "))
            .collect(Collectors.joining("\t"));
    frames.removeIf(onPort);
    return taken;
  }

  @Override
  public synchronized void publish(LogRecord record) {
    frames.add(record.getMessage());
  }

  @Override
  public void flush() {}

  @Override
  public void close() {}
}
