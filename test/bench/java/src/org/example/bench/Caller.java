package org.example.bench;

import bench.EchoOuterClass.Payload;
import com.google.protobuf.ByteString;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/** Makes the calls of one lane, one at a time, and checks their replies. */
interface Caller {
  /** Returns the reply, or null if the reference is asynchronous. */
  Object call(long stamp);

  /** Whether this is the right reply to the latest call, which had this stamp. */
  boolean isRight(Object reply, long stamp);

  final class OfEcho implements Caller {
    private final Echo echo;
    private final ByteBuffer payload;

    OfEcho(Echo echo, int payloadBytes) {
      this.echo = echo;
      payload = ByteBuffer.allocate(payloadBytes);
      Arrays.fill(payload.array(), (byte) 'x');
    }

    @Override
    public Object call(long stamp) {
      payload.putLong(0, stamp);
      return echo.call(Payload.newBuilder().setData(ByteString.copyFrom(payload.array())).build());
    }

    @Override
    public boolean isRight(Object reply, long stamp) {
      // ByteString compares a byte at a time, and ByteBuffer many.
      return ((Payload) reply).getData().asReadOnlyByteBuffer().equals(payload);
    }
  }

  final class OfMessages implements Caller {
    private final ProtobufRanker ranker;
    private final RankingProto.RankRequest request = Ranking.toMessage(Ranking.newRequest("rank"));
    private final List<ScoredItem> expected =
        Ranking.rankObjects(Ranking.newRequest("rank")).items;

    OfMessages(ProtobufRanker ranker) {
      this.ranker = ranker;
    }

    @Override
    public Object call(long stamp) {
      return ranker.rank(request.toBuilder().setStamp(stamp).build());
    }

    @Override
    public boolean isRight(Object reply, long stamp) {
      RankingProto.RankReply ranked = (RankingProto.RankReply) reply;
      boolean right = ranked.getStamp() == stamp && ranked.getItemsCount() == expected.size();
      for (int i = 0; right && i < expected.size(); i++) {
        RankingProto.ScoredItem item = ranked.getItems(i);
        right = item.getId() == expected.get(i).id && item.getScore() == expected.get(i).score;
      }
      return right;
    }
  }

  final class OfObjects implements Caller {
    private final Ranker ranker;
    private final RankRequest request;
    private final List<ScoredItem> expected;

    OfObjects(Ranker ranker, RankRequest request) {
      this.ranker = ranker;
      this.request = request;
      expected = Ranking.rankObjects(request).items;
    }

    @Override
    public Object call(long stamp) {
      request.stamp = stamp;
      return ranker.rank(request);
    }

    @Override
    public boolean isRight(Object reply, long stamp) {
      RankReply ranked = (RankReply) reply;
      boolean right = ranked.stamp == stamp && ranked.items.size() == expected.size();
      for (int i = 0; right && i < expected.size(); i++) {
        ScoredItem item = ranked.items.get(i);
        right = item.id == expected.get(i).id && item.score == expected.get(i).score;
      }
      return right;
    }
  }
}
