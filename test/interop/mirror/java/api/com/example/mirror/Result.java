package com.example.mirror;

import java.io.Serializable;

/** The envelope that many services put around every reply. */
public class Result<T> implements Serializable {
  public int code;
  public String message;
  public T data;
}
