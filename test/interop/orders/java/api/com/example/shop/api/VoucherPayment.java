package com.example.shop.api;

import java.util.Set;

public class VoucherPayment extends Payment {
  public Set<String> codes;
}
