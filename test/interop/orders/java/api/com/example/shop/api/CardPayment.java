package com.example.shop.api;

public class CardPayment extends Payment {
  public String lastDigits;
}
