package com.example.shop.app;

import com.example.shop.api.Order;
import com.example.shop.api.OrderService;
import com.example.shop.api.OrderState;
import com.example.shop.api.OutOfStockException;
import com.example.shop.api.Payment;
import com.example.shop.api.Shipment;
import com.example.shop.api.Specimen;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/** The Java provider. order_book.h is its replacement in C++. */
public final class OrderBook implements OrderService {
  private final List<Order> orders = new ArrayList<>();

  public synchronized void clear() {
    orders.clear();
  }

  @Override
  public synchronized Order place(Order draft) throws OutOfStockException {
    if (draft.lines.stream().anyMatch(line -> line.article.equals("sold-out"))) {
      // By default Dubbo 3 refuses most of the JDK's exceptions, such as IOException.
      Exception root = new IndexOutOfBoundsException("no delivery");
      throw new OutOfStockException(
          "缺货 😀 sold-out", new IllegalStateException("the shelf is empty", root));
    }
    orders.add(draft);
    draft.id = orders.size();
    draft.state = OrderState.PLACED;
    return draft;
  }

  @Override
  public synchronized int count() {
    return orders.size();
  }

  @Override
  public synchronized Order find(long id) {
    return orders.stream().filter(order -> order.id == id).findAny().orElse(null);
  }

  @Override
  public synchronized Order find(UUID reference) {
    return orders.stream()
        .filter(order -> reference.equals(order.reference))
        .findAny()
        .orElse(null);
  }

  @Override
  public synchronized List<Order> find(String customer, OrderState state, int limit) {
    return orders.stream()
        .filter(order -> order.customer.getName().equals(customer))
        .filter(order -> state == null || order.state == state)
        .limit(limit)
        .collect(Collectors.toList());
  }

  @Override
  public synchronized Order pay(long id, Payment payment) {
    Order order = existing(id);
    order.payment = payment;
    order.state = OrderState.PAID;
    return order;
  }

  @Override
  public synchronized void cancel(long id, String reason) {
    Order order = existing(id);
    order.notes.put("cancelled", reason);
    order.state = OrderState.CANCELLED;
  }

  @Override
  public synchronized Map<OrderState, List<BigDecimal>> totalsDue(LocalDate day) {
    return orders.stream()
        .filter(order -> day.equals(order.dueOn))
        .collect(
            Collectors.groupingBy(
                order -> order.state,
                Collectors.mapping(order -> order.total, Collectors.toList())));
  }

  @Override
  public CompletableFuture<Shipment> ship(long id, Instant pickup) {
    return CompletableFuture.supplyAsync(() -> dispatch(id, pickup));
  }

  @Override
  public Specimen echo(Specimen specimen) {
    return specimen;
  }

  @Override
  public Specimen make(String recipe) {
    return Recipes.make(recipe);
  }

  @Override
  public String compare(String recipe, Specimen specimen) {
    return Difference.between(Recipes.make(recipe), specimen);
  }

  private synchronized Shipment dispatch(long id, Instant pickup) {
    Order order = existing(id);
    if (order.state != OrderState.PAID) {
      throw new IllegalStateException("order " + id + " is not paid");
    }
    order.state = OrderState.IN_TRANSIT;
    Shipment shipment = new Shipment();
    shipment.orderId = id;
    shipment.destination = order.customer.getAddress();
    shipment.pickup = pickup;
    return shipment;
  }

  private Order existing(long id) {
    Order order = find(id);
    if (order == null) {
      throw new IllegalArgumentException("没有 order " + id);
    }
    return order;
  }
}
