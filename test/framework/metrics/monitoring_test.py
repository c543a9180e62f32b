"""The dashboard and the alert rules are valid, and name only what a live /metrics has.

Usage: monitoring_test.py PROMTOOL RELAY
"""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import unittest
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
RULES = ROOT / "framework/admin/monitoring/alerts.yaml"
DASHBOARD = json.loads(RULES.with_name("dashboard.json").read_text(encoding="utf-8"))
# The text of each rule, by the name of its alert.
ALERTS = dict(re.findall(r"- alert: (\w+)\n((?: {8}.*\n)+)", RULES.read_text(encoding="utf-8")))
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
VARIABLES = [match.groups() for variable in DASHBOARD["templating"]["list"]
             if (match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]))]

SELECTOR = re.compile(r"\b((?:tandem|dubbo)_\w+)(?:\{(.*?)\})?")
MATCHER = re.compile(r'(\w+)(=~|!~|!=|=)"(.*?)"')
# For each metric, the values of each label.
Metrics = dict[str, dict[str, set[str]]]


def promtool(*arguments: str | Path) -> None:
    subprocess.run([sys.argv[1], *arguments], check=True)


def scrape_relay() -> str:
    """The relay sample has an export, a consumer and a registry, which here never answers."""
    with socket.create_server(("127.0.0.1", 0)) as registry:
        address = f"zookeeper://127.0.0.1:{registry.getsockname()[1]}?check=false&timeout=100"
        settings = {"DUBBO_REGISTRY_ADDRESS": address, "DUBBO_CONSUMER_CHECK": "false",
                    "DUBBO_PROTOCOL_PORT": "0", "DUBBO_APPLICATION_QOS_PORT": "0"}
        with subprocess.Popen([sys.argv[2]], env=os.environ | settings, stdout=subprocess.PIPE,
                              text=True) as relay:
            try:
                assert relay.stdout is not None
                admin = http.client.HTTPConnection(relay.stdout.readline().split()[-1], timeout=60)
                admin.request("GET", "/metrics")
                text = admin.getresponse().read().decode()
                admin.close()
                return text
            finally:
                relay.kill()


def parse(scrape: str) -> Metrics:
    metrics: Metrics = {}
    for name, labels in re.findall(r"^(\w+)\{(.*)\} ", scrape, re.MULTILINE):
        # Prometheus adds these two.
        known = metrics.setdefault(name, defaultdict(set, job=set(), instance=set()))
        for label, _, value in MATCHER.findall(labels):
            known[label].add(value)
    return metrics


def unknown_names(text: str, metrics: Metrics) -> set[str]:
    """What a query and its templates name that `metrics` lacks."""
    unknown: set[str] = set()
    labels: set[str] = set()
    selectors = SELECTOR.findall(text)
    if absent := {name for name, _ in selectors if name not in metrics}:
        return absent
    for name, matchers in selectors:
        labels.update(metrics[name])
        for label, operator, value in MATCHER.findall(matchers):
            # A code has a series only once a call has ended with it.
            exact = "~" not in operator and label != "code"
            if label not in metrics[name] or (exact and value not in metrics[name][label]):
                unknown.add(f'{name}{{{label}="{value}"}}')
    named = re.findall(r"\b(?:by|without|on|ignoring) \((.*?)\)", text)
    named += re.findall(r"(?:\$labels\.|\{\{)(\w+)", text)
    return unknown | set(re.findall(r"\w+", " ".join(named))) - labels


class MonitoringTest(unittest.TestCase):
    metrics: Metrics

    @classmethod
    def setUpClass(cls) -> None:
        cls.metrics = parse(scrape_relay())

    def test_each_alert_fires_when_it_should_and_only_then(self) -> None:
        cases = HERE / "alerts_test.yaml"
        promtool("check", "rules", "--lint-fatal", RULES)
        promtool("test", "rules", cases)
        tested = re.findall(r'alertname="(\w+)"', cases.read_text(encoding="utf-8"))
        self.assertCountEqual(tested, ALERTS)

    def test_each_alert_has_a_summary_and_a_section_of_the_manual(self) -> None:
        page = "docs/reference/failures.md"
        headings = re.findall(r"^#+ (.*)", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                   for heading in headings]
        for name, rule in ALERTS.items():
            self.assertIn("summary: ", rule, name)
            self.assertIn(rule.partition(f"runbook: {page}#")[2].strip(), anchors, name)

    def test_each_query_of_the_dashboard_parses(self) -> None:
        queries = [target["expr"] for target in TARGETS] + [query for query, _ in VARIABLES]
        rules = [{"record": f"query{i}", "expr": query.replace("$__rate_interval", "1m")}
                 for i, query in enumerate(queries)]
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump({"groups": [{"name": "dashboard", "rules": rules}]}, file)
            file.flush()
            promtool("check", "rules", file.name)

    def test_every_metric_and_label_is_on_a_live_scrape(self) -> None:
        texts = [*ALERTS.values(),
                 *(f"{target['expr']} {target['legendFormat']}" for target in TARGETS),
                 *(f"sum by ({label}) ({query})" for query, label in VARIABLES)]
        self.assertEqual([text for text in texts if not SELECTOR.search(text)], [])
        self.assertEqual({name for text in texts for name in unknown_names(text, self.metrics)},
                         set())

    def test_a_wrong_name_is_noticed(self) -> None:
        for text in ["tandem_offline", 'tandem_online{side=~"a"}', 'tandem_providers{state="on"}',
                     "sum by (method) (tandem_online)", "tandem_online {{method}}",
                     "tandem_online {{ $labels.method }}"]:
            self.assertEqual(len(unknown_names(text, self.metrics)), 1, text)

    def test_the_sample_adds_its_own_metric(self) -> None:
        self.assertEqual(self.metrics["relay_request_bytes_bucket"]["le"],
                         {"100", "1000", "10000", "+Inf"})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
