package com.example.mirror;

/** An unchecked exception that keeps its message in a field of its own. */
public class ShopException extends RuntimeException {
  public int code;
  public String msg;

  public ShopException() {}

  public ShopException(int code, String msg) {
    this.code = code;
    this.msg = msg;
  }

  @Override
  public String getMessage() {
    return msg;
  }
}
