package org.example.bench;

import java.io.Serializable;

/** The message of this name in ranking.proto, as a plain object. */
public final class Seller implements Serializable {
  private static final long serialVersionUID = 1;

  long id;
  String name;
  Float rating;
}
