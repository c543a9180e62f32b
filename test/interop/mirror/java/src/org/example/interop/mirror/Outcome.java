package org.example.interop.mirror;

/** What a caller saw of one call. */
final class Outcome {
  final Node description;
  /** Null if the call returned. */
  final Throwable thrown;

  private Outcome(Node description, Throwable thrown) {
    this.description = description;
    this.thrown = thrown;
  }

  static Outcome returned(Object value) {
    return new Outcome(new Node("returned").add("result", Describer.describe(value)), null);
  }

  static Outcome threw(Throwable thrown) {
    return new Outcome(new Node("threw").add("exception", Describer.describe(thrown)), thrown);
  }

  /** Whether the exception is Dubbo's report of a failed call, rather than the provider's own. */
  boolean threwRpcFailure() {
    return thrown != null
        && thrown.getClass().getName().startsWith("org.apache.dubbo.")
        && !Describer.isGeneric(thrown);
  }
}
