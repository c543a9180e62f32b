#include "framework/admin/json.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "framework/admin/health.h"
#include "framework/admin/report.h"
#include "nlohmann/json.hpp"

namespace tandem::admin {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxListed = 200;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

Json Parse(std::string_view body) { return Json::parse(body, nullptr, /*allow_exceptions=*/false); }

double Millis(absl::Duration duration) { return absl::ToInt64Microseconds(duration) / 1000.0; }

const char* NameOf(Side side) { return side == Side::kProvider ? "provider" : "consumer"; }

template <class Items, class Describe>
Json List(const Items& items, Describe describe, size_t limit = SIZE_MAX) {
  Json list = Json::array();
  for (const auto& item : items) {
    if (list.size() == limit) break;
    list.push_back(describe(item));
  }
  return list;
}

Json OfSettings(const Settings& settings) {
  return List(settings, [](const auto& entry) -> Json {
    return {{"key", entry.first}, {"value", entry.second.value}, {"origin", entry.second.origin}};
  });
}

Json OfParameters(const Url::Parameters& parameters) {
  Json object = Json::object();
  for (const auto& [key, value] : parameters) object[key] = value;
  return object;
}

Json OfHistogram(const Histogram& histogram) {
  return {{"counts", histogram.counts}, {"sum_ms", Millis(histogram.sum)}};
}

Json OfPool(const PoolFigures& pool) {
  return {{"name", pool.name},
          {"side", NameOf(pool.side)},
          {"settings", OfParameters(pool.settings)},
          {"live", OfParameters(pool.live)},
          {"configured", OfParameters(pool.configured)},
          {"changeable", pool.mailbox
                             ? Json::array({"queues"})
                             : Json::array({"threadpool", "threads", "queues", "corethreads"})},
          {"limits_known", pool.limits_known},
          {"busy", pool.busy},
          {"threads", pool.threads},
          {"most_threads", pool.most_threads},
          {"waiting", pool.waiting},
          {"completed", pool.completed},
          {"refused", pool.refused}};
}

Json OfMethod(const MethodFigures& method) {
  Json ended = Json::object();
  for (int code = 0; code < MethodFigures::kCodes; ++code) {
    if (method.ended[code] == 0) continue;
    ended[absl::StatusCodeToString(static_cast<absl::StatusCode>(code))] = method.ended[code];
  }
  return {{"side", NameOf(method.name.side)},
          {"service", method.name.service},
          {"method", method.name.method},
          {"pool", method.name.pool},
          {"in_progress", method.in_progress},
          {"ended", std::move(ended)},
          {"refused", method.refused},
          {"expired", method.expired},
          {"unreadable", method.unreadable},
          {"wait", OfHistogram(method.wait)},
          {"run", OfHistogram(method.run)},
          {"late", method.late},
          {"shortest_ms", Millis(method.shortest_run)},
          {"longest_ms", Millis(method.longest_run)}};
}

Json OfRunning(const RunningCall& call) {
  return {{"service", call.name.service},
          {"method", call.name.method},
          {"pool", call.name.pool},
          {"age_ms", Millis(call.age)},
          {"thread", call.thread}};
}

Json OfHolder(const Holder& holder) {
  return {{"service", holder.name.service},
          {"method", holder.name.method},
          {"pool", holder.name.pool},
          {"threads", holder.threads},
          {"oldest_ms", Millis(holder.oldest)}};
}

Json OfBlame(const Blame& blame) {
  return {{"service", blame.suspect.service},       {"method", blame.suspect.method},
          {"provider", blame.suspect.provider},     {"share", blame.share},
          {"thread_ms", Millis(blame.thread_time)}, {"most_threads", blame.most_threads},
          {"oldest_ms", Millis(blame.oldest)}};
}

Json OfIncident(const Incident& incident) {
  const Impact& impact = incident.impact;
  return {{"id", incident.id},
          {"kind", incident.KindName()},
          {"subject", incident.key.subject},
          {"side", NameOf(incident.key.side)},
          {"title", incident.Title()},
          {"ongoing", incident.ongoing},
          {"start_ms", absl::ToUnixMillis(incident.start)},
          {"end_ms", absl::ToUnixMillis(incident.start + incident.length)},
          {"counts",
           {{"refused", impact.refused},
            {"expired", impact.expired},
            {"delayed", impact.delayed},
            {"failed", impact.failed},
            {"timed_out", impact.timed_out}}},
          {"cause", incident.cause},
          {"advice", incident.Advice()},
          {"summary", incident.Summary()},
          {"blame_by", incident.BlameBy()},
          {"blame", List(incident.blame, OfBlame)},
          {"downstream", incident.downstream ? OfBlame(*incident.downstream) : Json()}};
}

const char* NameOf(Level level) {
  return std::array{"critical", "warning", "idle", "ok"}[static_cast<size_t>(level)];
}

Json OfFinding(const Finding& finding) {
  return {{"level", NameOf(finding.level)},
          {"title", finding.title},
          {"text", finding.text},
          {"incident", finding.incident},
          {"pool", finding.pool}};
}

Json OfHealth(const std::vector<Finding>& findings) {
  return {{"level", NameOf(findings.front().level)},
          {"findings", List(findings, OfFinding, kMaxListed)}};
}

// Whole numbers, and others to a thousandth, keep the text short.
Json OfSeries(const Charts::Series& series) {
  return List(series, [](double value) -> Json {
    if (std::isnan(value)) return nullptr;
    const double rounded = std::round(value * 1000) / 1000;
    return rounded == std::trunc(rounded) ? Json(std::llround(rounded)) : Json(rounded);
  });
}

Json OfCallCharts(const Charts::Calls& side) {
  return {{"calls", OfSeries(side.calls)},
          {"failed", OfSeries(side.failed)},
          {"run_ms", OfSeries(side.run_ms)}};
}

Json OfPoolCharts(const Charts::Pool& pool) {
  return {{"name", pool.name},
          {"busy", OfSeries(pool.busy)},
          {"threads", OfSeries(pool.threads)},
          {"waiting", OfSeries(pool.waiting)},
          {"queues", OfSeries(pool.queues)},
          {"wait_ms", OfSeries(pool.wait_ms)},
          {"refused", OfSeries(pool.refused)}};
}

Json OfRecentCall(const RecentCall& call) {
  return {{"time_ms", absl::ToUnixMillis(call.time)},
          {"wait_ms", Millis(call.wait)},
          {"run_ms", Millis(call.run)},
          {"peer", call.peer},
          {"application", call.application},
          {"status", absl::StatusCodeToString(call.code)},
          {"note", call.note},
          {"trace_id", call.trace_id}};
}

Json OfNotable(const NotableCalls& method) {
  return {{"side", NameOf(method.name.side)},
          {"service", method.name.service},
          {"method", method.name.method},
          {"slowest", List(method.slowest, OfRecentCall)},
          {"failed", List(method.failed, OfRecentCall)}};
}

std::vector<MethodFigures> CurrentMethods(const Report& report) {
  std::vector<MethodFigures> methods = report.methods;
  std::erase_if(methods, [](const MethodFigures& method) { return method.retired; });
  return methods;
}

Json OfPort(const Report::Port& port) {
  return {{"address", port.address}, {"connections", port.connections}};
}

Json OfRegistry(const Report::Registry& registry) {
  return {{"address", registry.address}, {"connected", registry.connected}};
}

Json OfExport(const Report::Export& exported) {
  constexpr std::array kListings = {"not listed", "listed", "not yet listed", "not yet withdrawn"};
  return {{"service", exported.service},
          {"address", exported.address},
          {"registered", exported.registered()},
          {"listing", kListings[static_cast<size_t>(exported.listing)]},
          {"settings", OfSettings(exported.settings)}};
}

Json OfProvider(const Report::Provider* provider) {
  return {{"address", provider->address},
          {"state", provider->state},
          {"weight", provider->weight},
          {"active", provider->active}};
}

Json OfConsumer(const Report::Consumer& consumer) {
  std::vector<const Report::Provider*> providers;
  for (const bool up : {false, true}) {
    for (const Report::Provider& provider : consumer.providers) {
      if ((provider.state == "up") == up) providers.push_back(&provider);
    }
  }
  return {{"service", consumer.service},
          {"address", consumer.address},
          {"stale", consumer.stale},
          {"providers_total", providers.size()},
          {"providers", List(providers, OfProvider, kMaxListed)},
          {"settings", OfSettings(consumer.settings)}};
}

}  // namespace

std::string StatusJson(const Report& report, absl::Time now) {
  const auto in_millis = [](int64_t micros) { return micros / 1000.0; };
  return Dump({{"version", 1},
               {"application", report.application},
               {"pid", getpid()},
               {"time_ms", absl::ToUnixMillis(now)},
               {"uptime_ms", std::max<int64_t>(absl::ToInt64Milliseconds(now - report.started), 0)},
               {"start_ms", absl::ToUnixMillis(report.started)},
               {"health", OfHealth(Diagnose(report))},
               {"online", report.online},
               {"stopping", report.stopping},
               {"bounds_ms", List(Histogram::kBoundsMicros, in_millis)},
               {"settings", OfSettings(report.settings)},
               {"notes", report.notes},
               {"pools", List(report.pools, OfPool)},
               {"methods", List(CurrentMethods(report), OfMethod)},
               {"running", List(report.running, OfRunning, kMaxListed)},
               {"running_total", report.running.size()},
               {"holders", List(report.holders, OfHolder)},
               {"incidents", List(report.monitored.incidents, OfIncident)},
               {"ports", List(report.ports, OfPort)},
               {"consumer_connections", report.consumer_connections},
               {"registries", List(report.registries, OfRegistry)},
               {"exports", List(report.exports, OfExport)},
               {"consumers", List(report.consumers, OfConsumer)}});
}

std::string HistoryJson(const Charts& charts) {
  return Dump({{"version", 1},
               {"end_ms", absl::ToUnixMillis(charts.end)},
               {"step_ms", absl::ToInt64Milliseconds(charts.step)},
               {"provider", OfCallCharts(charts.provider)},
               {"consumer", OfCallCharts(charts.consumer)},
               {"pools", List(charts.pools, OfPoolCharts)}});
}

std::string CallsJson(const std::vector<NotableCalls>& methods) {
  return Dump({{"version", 1}, {"methods", List(methods, OfNotable)}});
}

std::string ErrorJson(std::string_view text) { return Dump({{"error", std::string(text)}}); }

absl::StatusOr<PoolChange> ReadPoolChange(std::string_view body) {
  Json json = Parse(body);
  if (!json.is_object() || json.size() != 2 || !json["name"].is_string() ||
      !json["settings"].is_string()) {
    return absl::InvalidArgumentError(
        R"(the body must be like {"name":"provider:20880","settings":"threads=400&queues=10"})");
  }
  return PoolChange{json["name"].get<std::string>(), json["settings"].get<std::string>()};
}

// Whoever names one service to take offline must not lose them all.
absl::Status ReadNothing(std::string_view body) {
  if (body.find_first_not_of(" \t\r\n") == std::string_view::npos) return absl::OkStatus();
  if (const Json json = Parse(body); json.is_object() && json.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("this change takes no arguments; send {} or an empty body");
}

}  // namespace tandem::admin
