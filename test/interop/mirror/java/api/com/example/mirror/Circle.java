package com.example.mirror;

public class Circle extends Shape {
  public double radius;
}
