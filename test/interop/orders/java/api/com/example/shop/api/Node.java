package com.example.shop.api;

import java.io.Serializable;
import java.util.List;

/** Makes graphs with shared parts and cycles. */
public class Node implements Serializable {
  public String name;
  public Priority priority;
  public List<String> tags;
  public Node left;
  public Node right;
}
