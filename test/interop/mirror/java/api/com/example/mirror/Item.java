package com.example.mirror;

import java.io.Serializable;
import java.util.Objects;

/** A small object with value equality, fit to be a key or a member of a set. */
public class Item implements Serializable {
  public String name;
  public int quantity;

  @Override
  public boolean equals(Object other) {
    return other instanceof Item
        && Objects.equals(name, ((Item) other).name)
        && quantity == ((Item) other).quantity;
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, quantity);
  }
}
