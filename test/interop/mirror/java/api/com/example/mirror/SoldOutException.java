package com.example.mirror;

import java.util.List;

/** A subclass that no method declares. */
public class SoldOutException extends ShopException {
  public Item item;
  public List<Long> orders;
}
