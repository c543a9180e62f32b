package com.example.mirror;

public class Leaf extends Tree {
  public double weight;
  public Size size;
}
