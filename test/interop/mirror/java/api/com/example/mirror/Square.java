package com.example.mirror;

public class Square extends Shape implements Label {
  public int side;
}
