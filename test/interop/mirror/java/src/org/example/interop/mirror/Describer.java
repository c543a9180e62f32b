package org.example.interop.mirror;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.Collection;
import java.util.Comparator;
import java.util.Date;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.SortedMap;
import java.util.SortedSet;

/** Takes a snapshot of a value: every runtime class, null, field, and order that a class keeps. */
final class Describer {
  /** How deeply the members of an unordered collection are read in order to sort them. */
  private static final int SORT_DEPTH = 4;

  private static final List<Class<?>> ORDERED = List.of(List.class, Queue.class, SortedSet.class,
      SortedMap.class, LinkedHashSet.class, LinkedHashMap.class, EnumSet.class, EnumMap.class,
      ImmutableSet.class, ImmutableMap.class);

  private final Map<Object, Node> described = new IdentityHashMap<>();

  private Describer() {}

  static Node describe(Object value) {
    return new Describer().visit(value);
  }

  private Node visit(Object value) {
    if (value == null) {
      return new Node("null");
    }
    Node node = described.get(value);
    if (node == null) {
      node = new Node(value.getClass().getTypeName());
      described.put(value, node);
      try {
        fill(node, value);
      } catch (RuntimeException e) {
        // A deserializer that skips constructors can leave an object whose methods throw.
        node.label += " (broken)";
        node.parts.clear();
      }
    }
    return node;
  }

  private void fill(Node node, Object value) {
    if (value instanceof Map) {
      addEntries(node, (Map<?, ?>) value);
    } else if (value instanceof Collection) {
      addElements(node, (Collection<?>) value);
    } else if (value.getClass().isArray()) {
      for (int i = 0; i < Array.getLength(value); i++) {
        node.add(String.valueOf(i), visit(Array.get(value, i)));
      }
    } else if (value instanceof Throwable) {
      addException(node, (Throwable) value);
    } else if (value instanceof Optional) {
      node.add("value", visit(((Optional<?>) value).orElse(null)));
    } else if (value instanceof Enum || isOfJdk(value.getClass())) {
      node.label += "(" + escape(text(value)) + ")";
    } else {
      addFields(node, value);
    }
  }

  private void addEntries(Node node, Map<?, ?> map) {
    List<Node> entries = new ArrayList<>();
    map.forEach((key, value) ->
        entries.add(new Node("entry").add("key", visit(key)).add("value", visit(value))));
    if (!isOrdered(map)) {
      entries.sort(Comparator.comparing(entry -> entry.parts.get("key").render(SORT_DEPTH)));
    }
    addNumbered(node, entries);
  }

  private void addElements(Node node, Collection<?> collection) {
    List<Node> elements = new ArrayList<>();
    collection.forEach(element -> elements.add(visit(element)));
    if (collection instanceof Set && !isOrdered(collection)) {
      elements.sort(Comparator.comparing(element -> element.render(SORT_DEPTH)));
    }
    addNumbered(node, elements);
  }

  private static void addNumbered(Node node, List<Node> parts) {
    parts.forEach(part -> node.add(String.valueOf(node.parts.size()), part));
  }

  private void addException(Node node, Throwable exception) {
    if (isGeneric(exception)) {
      // Its own message is a stack trace.
      addFields(node, exception);
      node.parts.keySet().retainAll(Set.of("exceptionClass", "exceptionMessage"));
      return;
    }
    node.add("message", visit(exception.getMessage()));
    addFields(node, exception);
    node.add("cause", visit(exception.getCause()));
    node.add("suppressed", visit(exception.getSuppressed()));
  }

  private void addFields(Node node, Object value) {
    for (Class<?> type = value.getClass(); !isOfJdk(type); type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers())) {
          node.add(field.getName(), visit(read(field, value)));
        }
      }
    }
  }

  private static Object read(Field field, Object owner) {
    try {
      field.setAccessible(true);
      return field.get(owner);
    } catch (IllegalAccessException e) {
      throw new AssertionError(e);
    }
  }

  private static String text(Object value) {
    if (value instanceof Enum) {
      return ((Enum<?>) value).name();
    }
    if (value instanceof Timestamp) {
      return ((Timestamp) value).toInstant().toString();
    }
    if (value instanceof Date) {
      return Instant.ofEpochMilli(((Date) value).getTime()).toString();
    }
    if (value instanceof Calendar) {
      return ((Calendar) value).toInstant() + " " + ((Calendar) value).getTimeZone().getID();
    }
    return value.getClass() == Object.class ? "" : value.toString();
  }

  private static String escape(String text) {
    StringBuilder escaped = new StringBuilder();
    for (char c : text.toCharArray()) {
      if (c >= ' ' && c <= '~' && c != '\\') {
        escaped.append(c);
      } else {
        escaped.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
      }
    }
    return escaped.toString();
  }

  /** Dubbo has two classes of this name, which in 2.7 are unrelated. */
  static boolean isGeneric(Throwable exception) {
    return exception.getClass().getSimpleName().equals("GenericException");
  }

  private static boolean isOrdered(Object container) {
    return ORDERED.stream().anyMatch(type -> type.isInstance(container));
  }

  private static boolean isOfJdk(Class<?> type) {
    return type.getModule().isNamed();
  }
}
