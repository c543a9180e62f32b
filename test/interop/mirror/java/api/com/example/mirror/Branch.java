package com.example.mirror;

import java.util.Map;

public class Branch extends Tree {
  public int depth;
  public Map<String, Tree> index;
}
