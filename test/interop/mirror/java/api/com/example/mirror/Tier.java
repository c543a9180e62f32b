package com.example.mirror;

/** GOLD has a body, and so a class of its own. */
public enum Tier {
  FREE,
  SILVER,
  GOLD {
    @Override
    public String toString() {
      return "gold";
    }
  }
}
