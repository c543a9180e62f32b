#include "framework/admin/health.h"

#include <algorithm>
#include <set>
#include <utility>

#include "spi/base/text.h"

namespace tandem::admin {
namespace {

using Findings = std::vector<Finding>;

void AddIncidents(const Report& report, Findings& findings) {
  for (const Incident& incident : report.monitored.incidents) {
    // The present state of a registry is known, so it need not wait for its incident to end.
    if (!incident.ongoing || incident.key.kind == IncidentKind::kRegistry) continue;
    findings.push_back(
        {.level = incident.impact.lost() > 0 ? Level::kCritical : Level::kWarning,
         .title = incident.Title(),
         .text = incident.Summary(),
         .incident = incident.id,
         .pool = incident.key.kind == IncidentKind::kPool ? incident.key.subject : ""});
  }
}

// Too few calls make no incident.
void AddFailingMethods(const Report& report, Findings& findings) {
  std::set<std::pair<Side, std::string>> told;  // services, and pools
  for (const Incident& incident : report.monitored.incidents) {
    if (!incident.ongoing || incident.impact.lost() == 0) continue;
    told.emplace(incident.key.side, incident.key.subject);
  }
  for (const auto& [name, failures] : report.monitored.outcomes.failing) {
    if (told.contains({name.side, name.service}) || told.contains({name.side, name.pool})) continue;
    findings.push_back(
        {.level = Level::kWarning,
         .title = Cat("The last ", failures == 1 ? "call" : Cat(failures, " calls"),
                      name.side == Side::kProvider ? " of " : " to ", name.method, " failed"),
         .text =
             name.service == MethodName::kUnknown
                 ? "The log says what was asked for."
                 : Cat("No call of ", name.method, " of ", name.service, " has succeeded since.")});
  }
}

void AddConsumers(const Report& report, Findings& findings) {
  for (const Report::Consumer& consumer : report.consumers) {
    const size_t listed = consumer.providers.size();
    if (std::ranges::count(consumer.providers, "up", &Report::Provider::state) == 0) {
      findings.push_back(
          {Level::kCritical, Cat("No provider of ", consumer.service, " is up"),
           Cat(consumer.address, " lists ", listed, listed == 1 ? " provider." : " providers.")});
    } else if (consumer.stale) {
      findings.push_back({Level::kWarning, Cat("The providers of ", consumer.service, " are stale"),
                          "The registry lists none, so calls go to the last that were known."});
    }
  }
}

void AddRegistries(const Report& report, Findings& findings) {
  for (const Report::Registry& registry : report.registries) {
    if (registry.connected) continue;
    Incident outage;
    outage.key = {IncidentKind::kRegistry, registry.address};
    for (const Incident& incident : report.monitored.incidents) {
      if (incident.ongoing && incident.key == outage.key) outage.id = incident.id;
    }
    findings.push_back({Level::kWarning, outage.Title(), std::string(outage.Advice()), outage.id});
  }
}

void AddListing(const Report& report, Findings& findings) {
  const auto any = [&](Report::Listing listing) {
    return std::ranges::count(report.exports, listing, &Report::Export::listing) > 0;
  };
  if (any(Report::Listing::kNotYetWithdrawn)) {
    findings.push_back({Level::kWarning, "Offline, not yet withdrawn",
                        "The registry has not confirmed it, so consumers may still send calls."});
  } else if (any(Report::Listing::kNotYetListed)) {
    findings.push_back({Level::kWarning, "Online, not yet listed",
                        "The registry has not confirmed it, so consumers may not find it."});
  } else if (report.stopping) {
    findings.push_back({Level::kWarning, "The process is stopping"});
  } else if (!report.online && !report.exports.empty() && !report.registries.empty()) {
    findings.push_back({Level::kWarning, "The process is offline",
                        "Consumers do not find it in the registry. Its ports go on serving."});
  }
}

}  // namespace

std::vector<Finding> Diagnose(const Report& report) {
  Findings findings;
  AddIncidents(report, findings);
  AddFailingMethods(report, findings);
  AddConsumers(report, findings);
  AddListing(report, findings);
  AddRegistries(report, findings);
  for (const std::string& note : report.notes) {
    findings.push_back({Level::kWarning, "Configuration", note});
  }
  if (findings.empty()) {
    return {report.monitored.outcomes.any_succeeded
                ? Finding{Level::kOk, "Calls are succeeding"}
                : Finding{Level::kIdle, "No calls lately", "None has ended in the last minute."}};
  }
  // A full pool comes before the errors and timeouts that it causes.
  Findings ordered;
  for (const Level level : {Level::kCritical, Level::kWarning}) {
    for (const bool of_pool : {true, false}) {
      for (const Finding& finding : findings) {
        if (finding.level == level && finding.pool.empty() != of_pool) ordered.push_back(finding);
      }
    }
  }
  return ordered;
}

}  // namespace tandem::admin
