package org.example.bench;

/** The service of ranking.proto, on plain objects. */
public interface Ranker {
  RankReply rank(RankRequest request);
}
