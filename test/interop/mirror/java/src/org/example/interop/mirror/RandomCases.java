package org.example.interop.mirror;

import com.example.mirror.Mirror;
import com.example.mirror.Tree;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.Collectors;

/** Seeded calls. Each is named for its own seed, which with a count of 1 repeats it alone. */
final class RandomCases {
  private static final List<String> METHODS = List.of("any", "any", "any", "extras", "result",
      "strings", "basket", "basket", "visitor", "visitor", "tree", "tree", "form");

  private RandomCases() {}

  static List<Case> generate(Dialect dialect, long firstSeed, int count) {
    List<Case> cases = new ArrayList<>();
    for (long seed = firstSeed; seed < firstSeed + count; seed++) {
      cases.add(generate(dialect, seed));
    }
    return cases;
  }

  private static Case generate(Dialect dialect, long seed) {
    // Random's first numbers are alike for neighbouring seeds; SplittableRandom's are not.
    Random random = new Random(new SplittableRandom(seed).nextLong());
    Method method = method(METHODS.get(random.nextInt(METHODS.size())));
    Object value = new RandomValues(random, dialect).next(method.getGenericParameterTypes()[0]);
    if (value instanceof Tree) {
      link((Tree) value, random, dialect);
    }
    return Case.returning(method.getName() + ", seed " + seed, value, endpoint -> {
      try {
        return method.invoke(endpoint.mirror(), value);
      } catch (InvocationTargetException e) {
        throw e.getCause();
      }
    });
  }

  private static Method method(String name) {
    return Arrays.stream(Mirror.class.getMethods())
        .filter(method -> method.getName().equals(name))
        .findAny()
        .orElseThrow();
  }

  /** Gives children their parents, and some of them a link to a sibling or to themselves. */
  private static void link(Tree tree, Random random, Dialect dialect) {
    if (tree.children == null) {
      return;
    }
    List<Tree> children =
        tree.children.stream().filter(Objects::nonNull).collect(Collectors.toList());
    for (Tree child : children) {
      child.parent = tree;
      if (random.nextBoolean()) {
        int choices =
            dialect.keepsReferencesInLists() ? children.size() : children.indexOf(child) + 1;
        child.sibling = children.get(random.nextInt(choices));
      }
      link(child, random, dialect);
    }
  }
}
