package com.example.shop.api;

import java.io.Serializable;
import java.math.BigDecimal;

public class OrderLine implements Serializable {
  public String article;
  public int quantity;
  public BigDecimal unitPrice;
}
