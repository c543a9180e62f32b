package com.example.shop.app;

import com.example.shop.api.CardPayment;
import com.example.shop.api.Node;
import com.example.shop.api.OrderState;
import com.example.shop.api.Priority;
import com.example.shop.api.Specimen;
import java.lang.reflect.Field;
import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.time.Period;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * Makes specimens. "SEED:FIELD,FIELD" has random values in those fields and leaves the rest null or
 * zero. Any other recipe is the name of one of the cases below.
 */
public final class Recipes {
  private Recipes() {}

  public static Specimen make(String recipe) {
    String[] parts = recipe.split(":");
    try {
      return parts.length == 2 ? random(Long.parseLong(parts[0]), parts[1]) : named(recipe);
    } catch (ReflectiveOperationException e) {
      throw new IllegalArgumentException(recipe, e);
    }
  }

  private static Specimen random(long seed, String fields) throws ReflectiveOperationException {
    RandomValues values = new RandomValues(seed + fields.hashCode());
    Specimen specimen = new Specimen();
    specimen.printed = new HashMap<>();
    for (String name : fields.split(",")) {
      Field field = Specimen.class.getField(name);
      Object value = values.of(field.getGenericType());
      field.set(specimen, value);
      if (field.getType() != Object.class && value instanceof Comparable
          || value instanceof ZoneId
          || value instanceof Period) {
        specimen.printed.put(name, value.toString());
      }
    }
    return specimen;
  }

  private static Specimen named(String name) {
    Specimen s = new Specimen();
    switch (name) {
      case "null":
        return null;
      case "null-fields":
        break;
      case "null-element":
        s.longList = new ArrayList<>(Arrays.asList(1L, null));
        break;
      case "null-entry":
        s.textMap = new HashMap<>();
        s.textMap.put("colour", null);
        break;
      case "null-enum-and-subclass":
        s.stateList = new ArrayList<>(Arrays.asList(null, OrderState.PAID));
        s.paymentList = new ArrayList<>(Arrays.asList(null, new CardPayment()));
        break;
      case "emoji":
        s.text = "你好, wörld 😀😀!";
        s.textList = new ArrayList<>();
        for (int before = 32763; before <= 32769; before++) {
          s.textList.add("x".repeat(before) + "😀汉😀");
        }
        break;
      case "lone-surrogates":
        s.text = "a\ud83db\ude00汉\ud83d😀";
        break;
      case "decimals":
        s.decimalList = new ArrayList<>();
        for (String text : List.of("0.10", "1E+3", "-12345678901234567890.12345678901234567890")) {
          s.decimalList.add(new BigDecimal(text));
        }
        break;
      case "new-constant":
        s.nodes = new ArrayList<>(List.of(node("parcel", Priority.OVERNIGHT)));
        s.text = "kept";
        break;
      case "shared":
        share(s);
        break;
      case "doubling":
        s.nodes = new ArrayList<>(List.of(doubling(40)));
        break;
      default:
        wrap(name, s);
    }
    return s;
  }

  /** The collections that the JDK's factories return, each of a private class. */
  private static void wrap(String name, Specimen s) {
    switch (name) {
      case "List.of":
        s.textList = List.of("a", "b", "c");
        s.longList = List.of(1L);
        s.decimalList = List.of();
        s.longSet = Set.of(1L, 2L, 3L);
        s.stateSet = Set.of(OrderState.PAID);
        s.textMap = Map.of("a", "b");
        s.stateMap = Map.of(OrderState.PAID, 1L, OrderState.PLACED, 2L);
        break;
      case "Arrays.asList":
        s.textList = Arrays.asList("a", "b");
        s.listOfLists = Arrays.asList(s.textList, Arrays.asList());
        break;
      case "Collections.empty":
        s.textList = Collections.emptyList();
        s.longList = Collections.emptyList();
        s.longSet = Collections.emptySet();
        s.textMap = Collections.emptyMap();
        s.stateMap = Collections.emptyMap();
        break;
      case "Collections.singleton":
        s.textList = Collections.singletonList("a");
        s.longSet = Collections.singleton(1L);
        s.textMap = Collections.singletonMap("a", "b");
        break;
      case "Collections.unmodifiable":
        s.textList = Collections.unmodifiableList(new ArrayList<>(List.of("a", "b")));
        s.longSet = Collections.unmodifiableSet(new HashSet<>(Set.of(1L, 2L)));
        s.textMap = Collections.unmodifiableMap(new HashMap<>(Map.of("a", "b")));
        s.sortedMap = Collections.unmodifiableSortedMap(new TreeMap<>(Map.of(1, "a")));
        break;
      case "Collections.synchronized":
        s.textList = Collections.synchronizedList(new ArrayList<>(List.of("a", "b")));
        s.textMap = Collections.synchronizedMap(new HashMap<>(Map.of("a", "b")));
        break;
      case "EnumSet":
        s.stateSet = java.util.EnumSet.of(OrderState.PAID, OrderState.CANCELLED);
        break;
      case "EnumMap":
        s.stateMap = new java.util.EnumMap<>(Map.of(OrderState.PAID, 1L));
        break;
      default:
        throw new IllegalArgumentException("unknown recipe " + name);
    }
  }

  /** An object, a list and an enum that first occur in unknown fields, and values used twice. */
  private static void share(Specimen s) {
    Node first = node("first", null);
    first.extraNode = node("shared", Priority.NORMAL);
    first.extraTags = new ArrayList<>(List.of("red", "green"));
    first.extraPriority = Priority.EXPRESS;
    Node second = node("second", first.extraPriority);
    second.tags = first.extraTags;
    second.left = first.extraNode;
    second.right = first.extraNode;
    s.nodes = new ArrayList<>(List.of(first, second, second));
    s.decimal = new BigDecimal("9.90");
    s.decimalList = new ArrayList<>(List.of(s.decimal, s.decimal));
    s.localDateTime = LocalDateTime.of(2024, 2, 29, 12, 0);
    s.localDate = s.localDateTime.toLocalDate();
    s.dateTimeList = new ArrayList<>(List.of(s.localDateTime, s.localDateTime));
    s.textMap = new HashMap<>();
    s.anything = s.textMap;
  }

  /** A few hundred bytes that stand for 2^depth nodes. */
  private static Node doubling(int depth) {
    Node node = node("twin", null);
    node.left = depth == 0 ? null : doubling(depth - 1);
    node.right = node.left;
    return node;
  }

  private static Node node(String name, Priority priority) {
    Node node = new Node();
    node.name = name;
    node.priority = priority;
    return node;
  }
}
