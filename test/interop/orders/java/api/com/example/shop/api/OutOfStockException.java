package com.example.shop.api;

public class OutOfStockException extends Exception {
  public OutOfStockException(String message, Throwable cause) {
    super(message, cause);
  }
}
