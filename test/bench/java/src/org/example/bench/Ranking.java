package org.example.bench;

import java.util.ArrayList;
import java.util.List;

/** The rules in the comments of ranking.proto, for plain objects and for protobuf messages. */
final class Ranking {
  private static final String SENTENCE = "无线降噪耳机，续航三十小时 (model X-200, 2024)。";

  private Ranking() {}

  static RankReply rankObjects(RankRequest request) {
    RankReply reply = new RankReply();
    reply.stamp = request.stamp;
    reply.items = new ArrayList<>(request.candidates.size());
    for (Candidate candidate : request.candidates) {
      ScoredItem item = new ScoredItem();
      item.id = candidate.id;
      item.score = candidate.relevance * candidate.seller.rating;
      for (float feature : candidate.features) {
        item.score += feature;
      }
      item.score += candidate.condition == Condition.NEW ? 1 : 0;
      item.score += candidate.category.equals(request.user.favoriteCategory) ? 2 : 0;
      reply.items.add(item);
    }
    reply.items.sort((a, b) -> compare(a.score, a.id, b.score, b.id));
    return reply;
  }

  static RankingProto.RankReply rankMessages(RankingProto.RankRequest request) {
    String favorite = request.getUser().getFavoriteCategory();
    List<RankingProto.ScoredItem> items = new ArrayList<>(request.getCandidatesCount());
    for (RankingProto.Candidate candidate : request.getCandidatesList()) {
      double score = candidate.getRelevance() * candidate.getSeller().getRating();
      for (int j = 0; j < candidate.getFeaturesCount(); j++) {
        score += candidate.getFeatures(j);
      }
      score += candidate.getCondition() == RankingProto.Condition.CONDITION_NEW ? 1 : 0;
      score += candidate.getCategory().equals(favorite) ? 2 : 0;
      items.add(
          RankingProto.ScoredItem.newBuilder().setId(candidate.getId()).setScore(score).build());
    }
    items.sort((a, b) -> compare(a.getScore(), a.getId(), b.getScore(), b.getId()));
    return RankingProto.RankReply.newBuilder()
        .setStamp(request.getStamp())
        .addAllItems(items)
        .build();
  }

  private static int compare(double scoreA, long idA, double scoreB, long idB) {
    return scoreA != scoreB ? Double.compare(scoreB, scoreA) : Long.compare(idA, idB);
  }

  /** A caller's request, without a stamp. */
  static RankRequest newRequest(String work) {
    RankRequest request = new RankRequest();
    request.user = new User();
    request.user.id = 9_000_000_001L;
    request.user.locale = "en-GB";
    request.user.age = 34;
    request.user.member = true;
    request.user.favoriteCategory = "category-3";
    request.query = "wireless noise cancelling headphones";
    request.candidates = new ArrayList<>();
    int count = work.equals("rank-small") ? 1 : work.equals("rank-text") ? 20 : 200;
    for (int i = 0; i < count; i++) {
      Candidate candidate = newCandidate(i);
      if (work.equals("rank-text")) {
        candidate.title += SENTENCE.repeat(60);
      }
      request.candidates.add(candidate);
    }
    return request;
  }

  private static Candidate newCandidate(int i) {
    Candidate candidate = new Candidate();
    candidate.id = 5_000_000_000L + i;
    candidate.title = "Wireless over-ear headphones, model " + i;
    candidate.category = "category-" + i % 12;
    candidate.price = 19.75 + 1.5 * i;
    candidate.relevance = (i * 37 % 256) / 256.0;
    candidate.features = new ArrayList<>();
    for (int j = 0; j < 4; j++) {
      candidate.features.add(((i * 7 + j * 13) % 64) / 64f);
    }
    candidate.tags = new ArrayList<>();
    for (int j = 0; j < 3; j++) {
      candidate.tags.add("tag-" + (i + j * 5) % 40);
    }
    candidate.seller = new Seller();
    candidate.seller.id = 70_000 + i % 50;
    candidate.seller.name = "seller-" + i % 50;
    candidate.seller.rating = 3 + (i % 50 % 9) / 4f;
    candidate.condition = Condition.values()[i % 3];
    return candidate;
  }

  static RankingProto.RankRequest toMessage(RankRequest request) {
    RankingProto.RankRequest.Builder message =
        RankingProto.RankRequest.newBuilder().setStamp(request.stamp).setQuery(request.query);
    message
        .getUserBuilder()
        .setId(request.user.id)
        .setLocale(request.user.locale)
        .setAge(request.user.age)
        .setMember(request.user.member)
        .setFavoriteCategory(request.user.favoriteCategory);
    for (Candidate candidate : request.candidates) {
      message.addCandidates(
          RankingProto.Candidate.newBuilder()
              .setId(candidate.id)
              .setTitle(candidate.title)
              .setCategory(candidate.category)
              .setPrice(candidate.price)
              .setRelevance(candidate.relevance)
              .addAllFeatures(candidate.features)
              .addAllTags(candidate.tags)
              .setSeller(
                  RankingProto.Seller.newBuilder()
                      .setId(candidate.seller.id)
                      .setName(candidate.seller.name)
                      .setRating(candidate.seller.rating))
              .setConditionValue(candidate.condition.ordinal() + 1));
    }
    return message.build();
  }
}
