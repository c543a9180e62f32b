#include "framework/registry/composite_session.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "framework/discovery/names.h"

namespace tandem {
namespace {

using Providers = RegistrySession::Providers;
using Text = std::optional<std::string>;

// Of a provider in several lists, the later start counts, and otherwise the first list.
Providers Union(const std::vector<Providers>& lists) {
  Providers all;
  absl::flat_hash_map<std::string, size_t> places;
  for (const Providers& list : lists) {
    for (const std::shared_ptr<const Url>& url : list) {
      const auto [place, is_new] = places.try_emplace(IdentityOf(*url), all.size());
      if (is_new) {
        all.push_back(url);
      } else if (TimestampOf(*url) > TimestampOf(*all[place->second])) {
        all[place->second] = url;
      }
    }
  }
  return all;
}

Text FirstOf(const std::vector<Text>& texts) {
  const auto first = std::ranges::find_if(texts, &Text::has_value);
  return first != texts.end() ? *first : std::nullopt;
}

Text AllLinesOf(const std::vector<Text>& texts) {
  std::set<std::string> lines;
  for (const Text& text : texts) {
    if (text) lines.merge(std::set<std::string>(absl::StrSplit(*text, '\n')));
  }
  return lines.empty() ? Text() : absl::StrJoin(lines, "\n");
}

class CompositeSession final : public RegistrySession {
 public:
  CompositeSession(SessionList registries, SessionList config_centers)
      : registries_(std::move(registries)), config_centers_(std::move(config_centers)) {}

  Lease Register(const Url& provider) override {
    return LeaseOf(registries_, [&](RegistrySession& session, size_t /*index*/) {
      return session.Register(provider);
    });
  }

  Lease Subscribe(const Url& consumer, std::function<void(const Providers&)> listener) override {
    return WatchProviders(
        consumer, [listener = std::move(listener)](const Providers& all, bool) { listener(all); });
  }

  Lease WatchProviders(const Url& consumer, ProvidersListener listener) override {
    const auto lists = std::make_shared<std::vector<Providers>>(registries_.size());
    return LeaseOf(registries_, [&](RegistrySession& session, size_t index) {
      return session.WatchProviders(
          consumer, [turn = turn_, lists, index, listener](const Providers& list, bool outage) {
            const std::lock_guard lock(*turn);
            if (lists->size() == 1) return listener(list, outage);
            (*lists)[index] = list;
            listener(Union(*lists), outage);
          });
    });
  }

  Lease WatchRule(std::string_view name, TextListener listener) override {
    return WatchTexts(config_centers_, FirstOf, listener,
                      [&](RegistrySession& session, const TextListener& each) {
                        return session.WatchRule(name, each);
                      });
  }

  Lease WatchConfig(std::string_view group, std::string_view key,
                    const TextListener& listener) override {
    return WatchTexts(config_centers_, FirstOf, listener,
                      [&](RegistrySession& session, const TextListener& each) {
                        return session.WatchConfig(group, key, each);
                      });
  }

  Lease WatchUrlRules(const Url& self, const TextListener& listener) override {
    return WatchTexts(registries_, AllLinesOf, listener,
                      [&](RegistrySession& session, const TextListener& each) {
                        return session.WatchUrlRules(self, each);
                      });
  }

  // The configuration centers come last, since a list may lead to more rules.
  absl::Status Sync() override {
    absl::Status outcome;
    SessionList unavailable;
    for (const SessionList* sessions : {&registries_, &config_centers_}) {
      for (const std::shared_ptr<RegistrySession>& session : *sessions) {
        if (std::ranges::count(unavailable, session) > 0) continue;
        const absl::Status synced = session->Sync();
        if (!synced.ok()) unavailable.push_back(session);
        outcome.Update(synced);
      }
    }
    return outcome;
  }

  bool connected() const override {
    return std::ranges::any_of(registries_, &RegistrySession::connected);
  }

  void Close() override {}

 private:
  template <class Take>
  static Lease LeaseOf(const SessionList& sessions, Take take) {
    const auto leases = std::make_shared<std::vector<Lease>>();
    for (size_t i = 0; i < sessions.size(); ++i) {
      if (Lease lease = take(*sessions[i], i)) leases->push_back(std::move(lease));
    }
    return leases->empty() ? nullptr : leases;
  }

  template <class Watch>
  Lease WatchTexts(const SessionList& sessions, Text (*combine)(const std::vector<Text>&),
                   const TextListener& listener, Watch watch) const {
    struct State {
      std::vector<Text> texts;
      std::optional<Text> told = std::nullopt;
    };
    const auto state = std::make_shared<State>(State{std::vector<Text>(sessions.size())});
    return LeaseOf(sessions, [&](RegistrySession& session, size_t index) {
      return watch(session, [turn = turn_, state, index, combine, listener](const Text& text) {
        const std::lock_guard lock(*turn);
        state->texts[index] = text;
        const Text combined = combine(state->texts);
        if (state->told && *state->told == combined) return;
        listener(state->told.emplace(combined));
      });
    });
  }

  const SessionList registries_;
  const SessionList config_centers_;
  // Makes the sessions' threads take turns in the listeners. No method of this class takes it.
  const std::shared_ptr<std::mutex> turn_ = std::make_shared<std::mutex>();
};

}  // namespace

std::shared_ptr<RegistrySession> Compose(SessionList registries, SessionList config_centers) {
  if (registries.size() == 1 && registries == config_centers) return registries.front();
  return std::make_shared<CompositeSession>(std::move(registries), std::move(config_centers));
}

}  // namespace tandem
