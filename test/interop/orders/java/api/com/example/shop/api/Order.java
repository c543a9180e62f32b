package com.example.shop.api;

import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;

public class Order extends Entity {
  public Customer customer;
  public List<OrderLine> lines;
  public OrderState state;
  public BigDecimal total;
  public Payment payment;
  public LocalDate dueOn;
  public Map<String, String> notes;
}
