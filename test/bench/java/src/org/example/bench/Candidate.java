package org.example.bench;

import java.io.Serializable;
import java.util.List;

/** The message of this name in ranking.proto, as a plain object. */
public final class Candidate implements Serializable {
  private static final long serialVersionUID = 1;

  long id;
  String title;
  String category;
  double price;
  double relevance;
  List<Float> features;
  List<String> tags;
  Seller seller;
  Condition condition;
}
