package com.example.shop.api;

import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/** A shop's orders, written as a Java team would write them with no thought of other languages. */
public interface OrderService extends Probe {
  /** Stores the draft under the next id, as PLACED. The article "sold-out" is never in stock. */
  Order place(Order draft) throws OutOfStockException;

  int count();

  /** Null if there is no such order. */
  Order find(long id);

  Order find(UUID reference);

  /** The oldest orders of a customer. A null state matches any. */
  List<Order> find(String customer, OrderState state, int limit);

  Order pay(long id, Payment payment);

  /** Throws IllegalArgumentException if there is no such order. */
  void cancel(long id, String reason);

  /** The totals of the orders that are due on a day. */
  Map<OrderState, List<BigDecimal>> totalsDue(LocalDate day);

  /** Fails with IllegalStateException unless the order is PAID. */
  CompletableFuture<Shipment> ship(long id, Instant pickup);
}
