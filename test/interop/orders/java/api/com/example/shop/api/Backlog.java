package com.example.shop.api;

import java.io.Serializable;
import java.util.Deque;

/** Keeps a Deque out of Specimen, so that it travels only when a recipe asks for it. */
public class Backlog implements Serializable {
  public Deque<String> waiting;
}
