package com.example.mirror;

import java.io.Serializable;
import java.util.List;

/** A node of a graph that may have cycles and shared nodes. */
public class Tree implements Serializable {
  public String name;
  public Tree parent;
  public Tree sibling;
  public List<Tree> children;
  public Shape shape;
  public Label label;
  public Object payload;
}
