package org.example.interop.mirror;

import static org.example.interop.mirror.Values.with;

import com.example.mirror.Basket;
import com.example.mirror.Branch;
import com.example.mirror.Circle;
import com.example.mirror.Form;
import com.example.mirror.Item;
import com.example.mirror.Label;
import com.example.mirror.Leaf;
import com.example.mirror.Result;
import com.example.mirror.Shape;
import com.example.mirror.Size;
import com.example.mirror.Square;
import com.example.mirror.Tree;
import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import com.google.common.collect.ImmutableSet;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Seeded values of the API's types, made of what a dialect carries. They share no parts. */
final class RandomValues {
  private static final int MAX_DEPTH = 4;
  private static final List<Class<?>> KEYS =
      List.of(String.class, String.class, Integer.class, Long.class, Size.class);
  private static final List<Class<?>> COMPOSITES = List.of(List.class, List.class, Set.class,
      Map.class, Map.class, Item.class, Form.class, Result.class, Circle.class, Leaf.class,
      int[].class, long[].class, String[].class, Object[].class, Item[].class);
  private static final Map<Class<?>, List<Class<?>>> IMPLEMENTATIONS = Map.of(
      Tree.class, List.of(Tree.class, Branch.class, Leaf.class),
      Shape.class, List.of(Circle.class, Square.class),
      Label.class, List.of(Square.class));

  private final Random random;
  private final Dialect dialect;
  private final RandomScalars scalars;
  private final List<Class<?>> untypedScalars;

  RandomValues(Random random, Dialect dialect) {
    this.random = random;
    this.dialect = dialect;
    scalars = new RandomScalars(random);
    untypedScalars = scalars.classes().stream()
        .filter(type -> dialect.keepsUnderObject(type) && dialect.keepsReferencesAfter(type))
        .collect(Collectors.toList());
  }

  /** `type` may have type arguments. */
  Object next(Type type) {
    return value(type, 0);
  }

  private Object value(Type type, int depth) {
    Class<?> raw = rawClass(type);
    if (raw == Object.class) {
      return untyped(depth);
    } else if (scalars.makes(raw)) {
      return scalars.next(raw);
    } else if (raw.isArray()) {
      return array(raw.getComponentType(), depth);
    } else if (Map.class.isAssignableFrom(raw)) {
      return map(raw, argument(type, 0), argument(type, 1), depth);
    } else if (Set.class.isAssignableFrom(raw)) {
      return set(raw, argument(type, 0), depth);
    } else if (Collection.class.isAssignableFrom(raw)) {
      return list(raw, argument(type, 0), depth);
    }
    return object(scalars.oneOf(IMPLEMENTATIONS.getOrDefault(raw, List.of(raw))), depth);
  }

  private Object untyped(int depth) {
    boolean composite = depth < MAX_DEPTH && random.nextInt(depth + 2) < 2;
    return value(scalars.oneOf(composite ? COMPOSITES : untypedScalars), depth);
  }

  private Object part(Type type, int depth) {
    return !rawClass(type).isPrimitive() && random.nextInt(10) == 0 ? null : value(type, depth + 1);
  }

  private Object key(Type type, int depth) {
    return value(rawClass(type) == Object.class ? scalars.oneOf(KEYS) : type, depth + 1);
  }

  private int size(int depth) {
    if (depth >= MAX_DEPTH) {
      return 0;
    }
    return random.nextInt(depth <= 1 && random.nextInt(10) == 0 ? 20 : 4);
  }

  private Object array(Class<?> component, int depth) {
    Object array = Array.newInstance(component, size(depth));
    for (int i = 0; i < Array.getLength(array); i++) {
      Array.set(array, i, part(component, depth));
    }
    return array;
  }

  private Object list(Class<?> declared, Type element, int depth) {
    boolean linked = declared == LinkedList.class || variesClass();
    List<Object> list = linked ? new LinkedList<>() : new ArrayList<>();
    for (int i = size(depth); i > 0; i--) {
      list.add(declared == ImmutableList.class ? value(element, depth + 1) : part(element, depth));
    }
    return declared == ImmutableList.class ? ImmutableList.copyOf(list) : list;
  }

  private Object set(Class<?> declared, Type element, int depth) {
    Set<Object> set = new LinkedHashSet<>();
    for (int i = size(depth); i > 0; i--) {
      set.add(key(element, depth));
    }
    if (declared == EnumSet.class) {
      return with(EnumSet.noneOf(Size.class), sizes -> set.forEach(s -> sizes.add((Size) s)));
    } else if (declared == ImmutableSet.class) {
      return ImmutableSet.copyOf(set);
    } else if (declared == SortedSet.class) {
      return new TreeSet<>(set);
    }
    return variesClass() ? set : new HashSet<>(set);
  }

  private Object map(Class<?> declared, Type key, Type value, int depth) {
    Map<Object, Object> map = new LinkedHashMap<>();
    for (int i = size(depth); i > 0; i--) {
      Object member = part(value, depth);
      if (member instanceof ArrayList && !dialect.keepsArrayListsInMaps()
          && rawClass(value) == Object.class) {
        member = new LinkedList<>((List<?>) member);
      }
      map.put(key(key, depth), member);
    }
    if (declared == ImmutableMap.class) {
      map.values().removeIf(Objects::isNull);
      return ImmutableMap.copyOf(map);
    } else if (value == Byte.class) {
      // Hessian restores a Byte only in a map that names no class of its own.
      return new HashMap<>(map);
    } else if (declared == TreeMap.class || key == String.class && random.nextInt(6) == 0) {
      return new TreeMap<>(map);
    }
    return random.nextInt(3) == 0 ? map : new HashMap<>(map);
  }

  private boolean variesClass() {
    return dialect.keepsCollectionClassesInFields() && random.nextInt(4) == 0;
  }

  private Object object(Class<?> type, int depth) {
    try {
      Object object = type.getConstructor().newInstance();
      List<Field> fields = fields(type);
      for (Field field : fields) {
        // Of a wide class, about eight fields are set.
        boolean chosen = random.nextInt(fields.size()) < 8 && isCarried(field);
        if (chosen && (depth < MAX_DEPTH || scalars.makes(field.getType()))) {
          fill(object, field, depth);
        }
      }
      return object;
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private void fill(Object object, Field field, int depth) throws IllegalAccessException {
    field.setAccessible(true);
    Object value = part(field.getGenericType(), depth);
    boolean clears = value == null || value.equals(0);
    if (!clears || dialect.keepsClearedFields()) {
      field.set(object, value);
    }
  }

  private boolean isCarried(Field field) {
    Class<?> type = field.getType();
    if (type == float.class) {
      return dialect.keepsFloatFields();
    } else if (type == Basket.Table.class) {
      return dialect.keepsListsOfLists();
    } else if (type.getPackageName().startsWith("com.google.")) {
      return dialect.keepsGuava();
    }
    // The links of a tree are RandomCases' to make.
    return type != Tree.class && type != EnumMap.class && dialect.keepsReferencesAfter(type);
  }

  /** Sorted, since reflection promises no order and a seed must mean one value. */
  private static List<Field> fields(Class<?> type) {
    List<Field> fields = new ArrayList<>();
    for (Class<?> each = type; each != Object.class; each = each.getSuperclass()) {
      fields.addAll(List.of(each.getDeclaredFields()));
    }
    fields.sort(Comparator.comparing(Field::getName));
    return fields;
  }

  private static Class<?> rawClass(Type type) {
    if (type instanceof ParameterizedType) {
      return (Class<?>) ((ParameterizedType) type).getRawType();
    }
    return type instanceof Class ? (Class<?>) type : Object.class;
  }

  private static Type argument(Type type, int index) {
    return type instanceof ParameterizedType
        ? ((ParameterizedType) type).getActualTypeArguments()[index]
        : Object.class;
  }
}
