package org.example.interop.mirror;

import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;

/**
 * Judges a provider by the Java one. Its outcome must be Java's or the faithful one, except that
 * any will do where Java's call fails as an RPC.
 */
final class Comparison {
  private final Echo echo;
  private final Endpoint java;

  /** `java` leads to `echo`. */
  Comparison(Echo echo, Endpoint java) {
    this.echo = echo;
    this.java = java;
  }

  String against(Endpoint other, List<Case> cases) {
    Tally tally = new Tally();
    for (Case each : cases) {
      Optional<Node> reference = reference(each);
      Node ours = each.run(other).description;
      tally.count(reference.isPresent() && isCarried(each, reference.get()));
      if (reference.isPresent() && !isFaithful(each, ours)) {
        Difference.between(reference.get(), ours).ifPresent(found -> tally.add(each.name, found));
      }
    }
    return tally.answer();
  }

  /** The names of the cases that Java changes, and with "(fails)" of those that it fails. */
  String uncarried(List<Case> cases) {
    StringJoiner names = new StringJoiner("; ").setEmptyValue("none");
    for (Case each : cases) {
      Optional<Node> reference = reference(each);
      if (reference.isEmpty()) {
        names.add(each.name + " (fails)");
      } else if (!isCarried(each, reference.get())) {
        names.add(each.name);
      }
    }
    return names.toString();
  }

  /**
   * Java's outcome, or empty if the call failed as an RPC. Dubbo 2.7 instead runs a call whose
   * argument it cannot read on null.
   */
  private Optional<Node> reference(Case each) {
    long thrownBefore = echo.exceptionsThrown();
    Outcome outcome = each.run(java);
    boolean thrownByEcho = echo.exceptionsThrown() > thrownBefore && !outcome.threwRpcFailure();
    if (each.faithful != null && !isFaithful(each, outcome.description)
        && Difference.between(Outcome.returned(null).description, outcome.description).isEmpty()) {
      return Optional.empty();
    }
    return outcome.thrown == null || thrownByEcho
        ? Optional.of(outcome.description)
        : Optional.empty();
  }

  private static boolean isCarried(Case each, Node reference) {
    return each.faithful == null || isFaithful(each, reference);
  }

  private static boolean isFaithful(Case each, Node outcome) {
    return each.faithful != null && Difference.between(each.faithful, outcome).isEmpty();
  }
}
