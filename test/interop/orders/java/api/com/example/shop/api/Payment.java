package com.example.shop.api;

import java.io.Serializable;
import java.math.BigDecimal;

public abstract class Payment implements Serializable {
  public BigDecimal amount;
}
