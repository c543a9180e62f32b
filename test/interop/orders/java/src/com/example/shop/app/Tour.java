package com.example.shop.app;

import com.example.shop.api.Address;
import com.example.shop.api.CardPayment;
import com.example.shop.api.Customer;
import com.example.shop.api.Order;
import com.example.shop.api.OrderLine;
import com.example.shop.api.OrderService;
import com.example.shop.api.OrderState;
import com.example.shop.api.OutOfStockException;
import com.example.shop.api.Payment;
import com.example.shop.api.Shipment;
import com.example.shop.api.VoucherPayment;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import org.apache.dubbo.rpc.service.GenericService;

/** What a Java caller expects of any provider whose book is empty. It throws if disappointed. */
public final class Tour {
  private static final LocalDate DUE = LocalDate.of(2024, 2, 29);
  private static final String CUSTOMER = "李雷 😀";

  private Tour() {}

  public static void everyMethod(OrderService shop) throws Exception {
    Difference.require(0, shop.count());
    Order first = draft("tea", "19.90");
    Order second = draft("cup", "5.00");
    for (Order order : List.of(first, second)) {
      Order placed = shop.place(order);
      order.id = shop.count();
      order.state = OrderState.PLACED;
      Difference.require(order, placed);
    }
    Difference.require(first, shop.find(1));
    Difference.require(null, shop.find(99));
    Difference.require(second, shop.find(second.reference));
    Difference.require(List.of(first, second), shop.find(CUSTOMER, null, 5));
    Difference.require(List.of(first), shop.find(CUSTOMER, OrderState.PLACED, 1));
    Difference.require(List.of(), shop.find(CUSTOMER, OrderState.PAID, 5));

    CardPayment card = new CardPayment();
    card.lastDigits = "4242";
    VoucherPayment voucher = new VoucherPayment();
    voucher.codes = new HashSet<>(Set.of("SPRING", "WELCOME"));
    for (Payment payment : List.of(card, voucher)) {
      payment.amount = first.total;
      first.payment = payment;
      first.state = OrderState.PAID;
      Difference.require(first, shop.pay(1, payment));
    }

    Shipment shipment = new Shipment();
    shipment.orderId = 1;
    shipment.destination = first.customer.getAddress();
    shipment.pickup = Instant.ofEpochSecond(1_700_000_000, 123_456_789);
    Difference.require(shipment, shop.ship(1, shipment.pickup).get());

    shop.cancel(2, "too small");
    Difference.require("too small", shop.find(2).notes.get("cancelled"));
    Difference.require(
        Map.of(
            OrderState.IN_TRANSIT, List.of(first.total),
            OrderState.CANCELLED, List.of(second.total)),
        shop.totalsDue(DUE));
  }

  /** The same through GenericService, which uses none of the shop's classes. */
  public static void generically(GenericService shop) {
    Map<String, Object> draft =
        map(
            "customer", map("name", CUSTOMER),
            "lines", new ArrayList<>(List.of(map("article", "tea", "quantity", 2))),
            "total", new BigDecimal("19.90"),
            "createdAt", new Date(1_700_000_000_123L),
            "notes", map());
    Map<?, ?> order = (Map<?, ?>) invoke(shop, "place", Order.class.getName(), draft);
    Difference.require(Order.class.getName(), order.get("class"));
    Difference.require(1L, order.get("id"));
    Difference.require("PLACED", order.get("state"));
    Difference.require(draft.get("total"), order.get("total"));
    Difference.require(draft.get("createdAt"), order.get("createdAt"));
    Difference.require(CUSTOMER, ((Map<?, ?>) order.get("customer")).get("name"));
    Difference.require(2, ((Map<?, ?>) ((List<?>) order.get("lines")).get(0)).get("quantity"));

    Difference.require(1, invoke(shop, "count", ""));
    Difference.require(order, invoke(shop, "find", "long", 1L));
    Difference.require(null, invoke(shop, "find", "long", 99));
    String types = "java.lang.String " + OrderState.class.getName() + " int";
    Difference.require(List.of(order), invoke(shop, "find", types, CUSTOMER, "PLACED", 5));

    Map<String, Object> card =
        map("class", CardPayment.class.getName(), "amount", BigDecimal.TEN, "lastDigits", "4242");
    order = (Map<?, ?>) invoke(shop, "pay", "long " + Payment.class.getName(), 1L, card);
    Difference.require(card, order.get("payment"));
    Difference.require(null, invoke(shop, "cancel", "long java.lang.String", 1L, "late"));
    Difference.require("CANCELLED", ((Map<?, ?>) invoke(shop, "find", "long", 1L)).get("state"));
  }

  /** Makes a call that must fail, and describes what it throws. */
  public static String fail(OrderService shop, String method) {
    try {
      switch (method) {
        case "place":
          return "returned " + shop.place(draft("sold-out", "1"));
        case "ship":
          return "returned " + shop.ship(99, Instant.EPOCH).get();
        default:
          shop.cancel(99, "unknown");
          return "returned";
      }
    } catch (ExecutionException e) {
      return "later " + e.getCause();
    } catch (OutOfStockException | InterruptedException | RuntimeException e) {
      return e.toString();
    }
  }

  public static String failGenerically(GenericService shop, String method)
      throws ReflectiveOperationException {
    Object draft = map("lines", new ArrayList<>(List.of(map("article", "sold-out"))));
    try {
      return "returned "
          + (method.equals("place")
              ? invoke(shop, method, Order.class.getName(), draft)
              : invoke(shop, method, "long java.lang.String", 99L, "unknown"));
    } catch (RuntimeException e) {
      // Dubbo has two classes named GenericException, which are unrelated in 2.7.
      Object thrown = e.getClass().getMethod("getExceptionClass").invoke(e);
      Object message = e.getClass().getMethod("getExceptionMessage").invoke(e);
      return e.getClass().getName() + " for " + thrown + ": " + message;
    }
  }

  private static Object invoke(GenericService shop, String method, String types, Object... values) {
    return shop.$invoke(method, types.isEmpty() ? new String[0] : types.split(" "), values);
  }

  private static Map<String, Object> map(Object... keysAndValues) {
    Map<String, Object> map = new HashMap<>();
    for (int i = 0; i < keysAndValues.length; i += 2) {
      map.put((String) keysAndValues[i], keysAndValues[i + 1]);
    }
    return map;
  }

  private static Order draft(String article, String price) {
    Address address = new Address();
    address.city = "杭州";
    address.streetLines = new String[] {"1 West Lake Road", "Flat 2"};
    OrderLine line = new OrderLine();
    line.article = article;
    line.quantity = 1;
    line.unitPrice = new BigDecimal(price);
    Order order = new Order();
    order.reference = UUID.nameUUIDFromBytes(article.getBytes(StandardCharsets.UTF_8));
    order.createdAt = new Date(1_700_000_000_123L);
    order.customer = new Customer();
    order.customer.setName(CUSTOMER);
    order.customer.setAddress(address);
    order.lines = new ArrayList<>(List.of(line));
    order.total = line.unitPrice;
    order.dueOn = DUE;
    order.notes = new HashMap<>(Map.of("gift", "yes"));
    return order;
  }
}
