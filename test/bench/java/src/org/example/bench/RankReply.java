package org.example.bench;

import java.io.Serializable;
import java.util.List;

/** The message of this name in ranking.proto, as a plain object. */
public final class RankReply implements Serializable {
  private static final long serialVersionUID = 1;

  long stamp;
  List<ScoredItem> items;
}
