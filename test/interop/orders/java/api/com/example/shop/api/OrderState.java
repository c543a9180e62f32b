package com.example.shop.api;

public enum OrderState {
  PLACED,
  PAID,
  IN_TRANSIT,
  /** A constant with a body is an object of a class of its own. */
  CANCELLED {
    @Override
    public boolean isOpen() {
      return false;
    }
  };

  public boolean isOpen() {
    return true;
  }
}
