package com.example.shop.app;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Compares values by equals(), and the shop's classes, arrays and collections part by part.
 */
public final class Difference {
  private Difference() {}

  /** "same", or the first place at which the values differ. */
  public static String between(Object sent, Object got) {
    try {
      require(sent, got);
      return "same";
    } catch (AssertionError e) {
      return e.getMessage();
    }
  }

  static void require(Object sent, Object got) {
    compare("value", sent, got);
  }

  /** The fields that the API jar has, inherited ones too. */
  static List<Field> fieldsOf(Class<?> type) {
    List<Field> fields = new ArrayList<>();
    for (; type != Object.class; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (!Modifier.isStatic(field.getModifiers()) && !field.getName().startsWith("extra")) {
          field.setAccessible(true);
          fields.add(field);
        }
      }
    }
    return fields;
  }

  private static void compare(String path, Object sent, Object got) {
    if (sent == null || got == null) {
      check(sent == got, path, sent, got);
    } else if (sent instanceof Map && got instanceof Map) {
      Map<?, ?> map = (Map<?, ?>) got;
      compare(path + ".keys", ((Map<?, ?>) sent).keySet(), map.keySet());
      ((Map<?, ?>) sent).forEach((key, value) -> compare(path + "." + key, value, map.get(key)));
    } else if (sent instanceof Set && !(sent instanceof LinkedHashSet)) {
      check(sent.equals(got), path, sent, got);
    } else if (sent instanceof Collection && got instanceof Collection) {
      compare(path, ((Collection<?>) sent).toArray(), ((Collection<?>) got).toArray());
    } else if (sent.getClass().isArray() && got.getClass().isArray()) {
      compare(path + ".length", Array.getLength(sent), Array.getLength(got));
      for (int i = 0; i < Array.getLength(sent); i++) {
        compare(path + "[" + i + "]", Array.get(sent, i), Array.get(got, i));
      }
    } else if (sent instanceof Enum || !sent.getClass().getName().startsWith("com.example.")) {
      check(sent.equals(got) && sent.getClass() == got.getClass(), path, sent, got);
    } else {
      compareFields(path, sent, got);
    }
  }

  private static void compareFields(String path, Object sent, Object got) {
    check(sent.getClass() == got.getClass(), path, sent, got);
    try {
      for (Field field : fieldsOf(sent.getClass())) {
        compare(path + "." + field.getName(), field.get(sent), field.get(got));
      }
    } catch (IllegalAccessException e) {
      throw new IllegalStateException(e);
    }
  }

  private static void check(boolean same, String path, Object sent, Object got) {
    if (!same) {
      throw new AssertionError(path + " was " + show(sent) + " and became " + show(got));
    }
  }

  private static String show(Object value) {
    return value == null ? "null" : String.format("%.200s (%s)", value, value.getClass().getName());
  }
}
