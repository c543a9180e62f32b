package org.example.interop.mirror;

import com.example.mirror.Mirror;
import java.util.function.BiFunction;

/** One call, which can be made on any provider, and the outcome of carrying it faithfully. */
final class Case {
  interface Call {
    Object on(Endpoint endpoint) throws Throwable;
  }

  final String name;
  /** Null where only the Java provider can say what is right. */
  final Node faithful;
  private final Call call;

  private Case(String name, Node faithful, Call call) {
    this.name = name;
    this.faithful = faithful;
    this.call = call;
  }

  /** A call of a method that returns its argument. */
  static <T> Case echo(String name, T value, BiFunction<Mirror, T, Object> method) {
    return returning(name, value, endpoint -> method.apply(endpoint.mirror(), value));
  }

  static Case returning(String name, Object expected, Call call) {
    return new Case(name, Outcome.returned(expected).description, call);
  }

  static Case throwing(String name, Throwable expected, Call call) {
    return new Case(name, Outcome.threw(expected).description, call);
  }

  static Case asJava(String name, Call call) {
    return new Case(name, null, call);
  }

  /** Leaves the endpoint ready for the next case. */
  Outcome run(Endpoint endpoint) {
    Outcome outcome = attempt(endpoint);
    if (outcome.threwRpcFailure()) {
      endpoint.awaitRecovery(name);
    }
    return outcome;
  }

  private Outcome attempt(Endpoint endpoint) {
    Object result;
    try {
      result = call.on(endpoint);
    } catch (Throwable thrown) {
      return Outcome.threw(thrown);
    }
    return Outcome.returned(result);
  }
}
