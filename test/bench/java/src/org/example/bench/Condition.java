package org.example.bench;

/** The enum of this name in ranking.proto. */
public enum Condition {
  NEW,
  USED,
  REFURBISHED
}
