package shop;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/** Everything here has a mapping. */
public interface OrderService extends Store<Order, Long> {
  Order find();

  Order find(long orderId);

  Order find(String customer, int[] years);

  Page<Order> search(Map<State, List<Long>> idsByState) throws Refused;

  Page<? extends Payment> payments();

  Result<List<Order>> recent(Order.Line... lines);

  CompletableFuture<Set<String>> tags();

  CompletableFuture<Void> flush();

  void placeOrder(PlaceOrderRequest request, Payment payment, Scalars scalars);

  default <T extends Customer> T rename(T customer, shop.other.Customer namesake) {
    return customer;
  }

  static void local() {}

  @Override
  String toString();
}

interface Store<T, K> {
  T load(K key);

  void save(T value, List<K> keys, T[] others);
}

/** The importer must not run this. */
class Tripwire {
  static int trip() {
    Runtime.getRuntime().halt(9);
    return 0;
  }
}

class Refused extends Exception {}

enum State {
  NEW,
  PAID {
    @Override
    public String toString() {
      return "paid";
    }
  },
  onHold;

  static final int TRIPPED = Tripwire.trip();
}

abstract class Entity<K> implements Serializable {
  static final int TRIPPED = Tripwire.trip();
  private K id;
  transient String cache;
}

class Order extends Entity<Long> {
  static class Line implements Serializable {
    short count;
  }

  State state;
  Order parent;
  List<Line> lines;
  BigDecimal totalPrice;
}

record Customer(String name, int age) implements Serializable {}

class PlaceOrderRequest implements Serializable {}

class Page<T> implements Serializable {
  List<T> items;
  Page<T> next;
}

class Result<T> implements Serializable {
  T data;
}

class ListResult<E> extends Result<List<E>> {
  E last;
}

class TextResult extends Result<String> {}

abstract class Payment implements Serializable {}

class CardPayment extends Payment {
  String number;
}

class GiftCardPayment extends CardPayment {}

class Labels extends ArrayList<String> {}

class Scalars implements Serializable {
  boolean flag;
  byte tiny;
  char letter;
  float ratio;
  Double weight;
  Character initial;
  byte[] blob;
  char[] secret;
  Byte[] boxes;
  byte[][] blobs;
  int[][] grid;
  Date created;
  java.sql.Timestamp updated;
  Instant seen;
  Duration wait;
  LocalDate day;
  java.util.UUID uuid;
  Object anything;
  List<?> things;
  List<Date> dates;
  List<Set<Short>> nested;
  Labels labels;
  Map<Long, String> names;
  TreeMap<LocalDate, Map<String, Long>> history;
  java.util.concurrent.ConcurrentMap<Short, State> states;
}
