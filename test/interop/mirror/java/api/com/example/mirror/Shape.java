package com.example.mirror;

import java.io.Serializable;

public abstract class Shape implements Serializable {
  public String color;
}
