package org.example.interop.mirror;

import com.example.mirror.Basket;
import com.example.mirror.Form;
import com.example.mirror.Item;
import com.example.mirror.Tier;
import java.math.BigDecimal;
import java.sql.Timestamp;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Calendar;
import java.util.Date;
import java.util.GregorianCalendar;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.function.Consumer;

/** Short ways to write values. Collections are the ordinary mutable ones, and take nulls. */
final class Values {
  static final long NINETEEN_DIGITS = 1234567890123456789L;
  static final long MILLIS = 1_700_000_000_123L;
  static final LocalDateTime LOCAL = LocalDateTime.of(2023, 11, 14, 22, 13, 20, 123_456_789);

  private Values() {}

  static <T> T with(T value, Consumer<T> change) {
    change.accept(value);
    return value;
  }

  @SafeVarargs
  static <T> List<T> list(T... elements) {
    return new ArrayList<>(Arrays.asList(elements));
  }

  @SafeVarargs
  static <T> Set<T> set(T... elements) {
    return new HashSet<>(Arrays.asList(elements));
  }

  static <K, V> Map<K, V> map(Object... keysAndValues) {
    return fill(new HashMap<>(), keysAndValues);
  }

  static <K, V> Map<K, V> linkedMap(Object... keysAndValues) {
    return fill(new LinkedHashMap<>(), keysAndValues);
  }

  @SuppressWarnings("unchecked")
  private static <K, V> Map<K, V> fill(Map<K, V> map, Object[] keysAndValues) {
    for (int i = 0; i < keysAndValues.length; i += 2) {
      map.put((K) keysAndValues[i], (V) keysAndValues[i + 1]);
    }
    return map;
  }

  static Item item(String name, int quantity) {
    Item item = new Item();
    item.name = name;
    item.quantity = quantity;
    return item;
  }

  static Basket.Table table(List<List<String>> rows) {
    return with(new Basket.Table(), table -> table.rows = rows);
  }

  static Calendar calendar(String zone) {
    return with(new GregorianCalendar(TimeZone.getTimeZone(zone)), c -> c.setTimeInMillis(MILLIS));
  }

  static Timestamp timestampWithNanos() {
    return with(new Timestamp(MILLIS), stamp -> stamp.setNanos(123_456_789));
  }

  static Form filledForm() {
    Form form = new Form();
    form.id = NINETEEN_DIGITS;
    form.age = 41;
    form.vip = true;
    form.name = "Ada";
    form.price = new BigDecimal("19.90");
    form.born = new Date(MILLIS);
    form.local = LOCAL;
    form.tier = Tier.SILVER;
    form.ids = list(5L, NINETEEN_DIGITS);
    form.ratio = 2.0;
    form.blob = new byte[] {0, -1, 7};
    form.setActive(true);
    form.pageSize = 50;
    form.retries = 1;
    form.sort = "age";
    return form;
  }
}
