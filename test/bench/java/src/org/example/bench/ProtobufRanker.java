package org.example.bench;

/** The service of ranking.proto, on protobuf messages. */
public interface ProtobufRanker {
  RankingProto.RankReply rank(RankingProto.RankRequest request);
}
