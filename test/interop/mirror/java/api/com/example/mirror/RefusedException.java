package com.example.mirror;

/** A checked exception with a field. */
public class RefusedException extends Exception {
  public String reason;

  public RefusedException() {}

  public RefusedException(String message) {
    super(message);
  }
}
