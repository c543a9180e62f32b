#pragma once

// The request, the rule and the check that the comments of ranking.proto define.

#include <algorithm>
#include <string>
#include <string_view>

#include "ranking.pb.h"

namespace tandem::bench {

inline ::bench::RankRequest MakeRankRequest(std::string_view work) {
  ::bench::RankRequest request;
  request.set_query("wireless noise cancelling headphones");
  ::bench::User& user = *request.mutable_user();
  user.set_id(9'000'000'001);
  user.set_locale("en-GB");
  user.set_age(34);
  user.set_member(true);
  user.set_favorite_category("category-3");
  const int count = work == "rank-small" ? 1 : work == "rank-text" ? 20 : 200;
  for (int i = 0; i < count; ++i) {
    ::bench::Candidate& candidate = *request.add_candidates();
    candidate.set_id(5'000'000'000 + i);
    candidate.set_title("Wireless over-ear headphones, model " + std::to_string(i));
    for (int j = 0; work == "rank-text" && j < 60; ++j) {
      *candidate.mutable_title() += "无线降噪耳机，续航三十小时 (model X-200, 2024)。";
    }
    candidate.set_category("category-" + std::to_string(i % 12));
    candidate.set_price(19.75 + 1.5 * i);
    candidate.set_relevance((i * 37 % 256) / 256.0);
    for (int j = 0; j < 4; ++j) candidate.add_features(((i * 7 + j * 13) % 64) / 64.0F);
    for (int j = 0; j < 3; ++j) candidate.add_tags("tag-" + std::to_string((i + j * 5) % 40));
    candidate.set_condition(static_cast<::bench::Condition>(1 + i % 3));
    ::bench::Seller& seller = *candidate.mutable_seller();
    seller.set_id(70'000 + i % 50);
    seller.set_name("seller-" + std::to_string(i % 50));
    seller.set_rating(3 + (i % 50 % 9) / 4.0F);
  }
  return request;
}

inline bool IsRanking(std::string_view work) {
  return work == "rank" || work == "rank-mapped" || work == "rank-small" || work == "rank-text";
}

inline void Rank(const ::bench::RankRequest& request, ::bench::RankReply& reply) {
  reply.set_stamp(request.stamp());
  auto& items = *reply.mutable_items();
  items.Reserve(request.candidates_size());
  for (const ::bench::Candidate& candidate : request.candidates()) {
    double score = candidate.relevance() * candidate.seller().rating();
    for (const float feature : candidate.features()) score += feature;
    if (candidate.condition() == ::bench::CONDITION_NEW) score += 1;
    if (candidate.category() == request.user().favorite_category()) score += 2;
    ::bench::ScoredItem& item = *items.Add();
    item.set_id(candidate.id());
    item.set_score(score);
  }
  std::sort(items.pointer_begin(), items.pointer_end(), [](const auto* a, const auto* b) {
    return a->score() != b->score() ? a->score() > b->score() : a->id() < b->id();
  });
}

inline bool HaveSameItems(const ::bench::RankReply& one, const ::bench::RankReply& other) {
  return std::equal(
      one.items().begin(), one.items().end(), other.items().begin(), other.items().end(),
      [](const auto& a, const auto& b) { return a.id() == b.id() && a.score() == b.score(); });
}

}  // namespace tandem::bench
