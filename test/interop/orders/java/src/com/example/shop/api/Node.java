package com.example.shop.api;

import java.io.Serializable;
import java.util.List;

/** Hides the API jar's class, as if the extra fields had been added after the jar was imported. */
public class Node implements Serializable {
  public String name;
  public Priority priority;
  public List<String> tags;
  public Node left;
  public Node right;

  public Node extraNode;
  public List<String> extraTags;
  public Priority extraPriority;
}
