"""Works the status page in headless Chromium, as someone on call would.

Usage: page_test.py SHOP [--screenshot FILE]

With --screenshot it takes the picture for the runbook instead. Either way it first moves into a
network namespace of its own, where the browser can reach nothing but the shop.
"""

import argparse
import base64
import contextlib
import http.client
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HANG = 60
DRIVER_PORT = 9515
NOT_LOOPBACK = "192.0.2.1"
TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"
POOL = "provider:20880"
TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736"
CLOCK = r"\d\d:\d\d:\d\d\sUTC"
MARKUP = "<img src=x onerror=alert(1)>"
CONFIG = "dubbo.protocol.threads=16\ndubbo.protocol.queues=4\n"


def await_true(condition: Callable[[], object], describe: Callable[[], str]) -> None:
    deadline = time.monotonic() + HANG
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(describe())
        time.sleep(0.1)


def webdriver(method: str, path: str, body: object = None) -> Any:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", DRIVER_PORT, HANG)) as driver:
        driver.request(method, path, None if body is None else json.dumps(body))
        response = driver.getresponse()
        value = json.load(response)["value"]
    if response.status != 200:
        raise AssertionError(f"{path}: {value['message']}")
    return value


class Browser:
    """A WebDriver session. Elements are named by CSS selectors."""

    def __init__(self, session: str) -> None:
        self.session = f"/session/{session}"

    def post(self, path: str, **body: object) -> Any:
        return webdriver("POST", self.session + path, body)

    def run(self, script: str, *args: object) -> Any:
        return self.post("/execute/sync", script=script, args=args)

    def devtools(self, command: str, **params: object) -> Any:
        return self.post("/goog/cdp/execute", cmd=command, params=params)

    def set_size(self, width: int, height: int) -> None:
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=height,
                      deviceScaleFactor=1, mobile=False)

    def element(self, selector: str) -> str:
        (name,) = self.post("/element", using="css selector", value=selector).values()
        return f"/element/{name}"

    def click(self, selector: str) -> None:
        self.await_none(f"{selector}[aria-busy]")
        self.post(self.element(selector) + "/click")

    def press(self, keys: str) -> None:
        """Types into whatever has the focus."""
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def has_focus(self, selector: str) -> bool:
        return bool(self.run("return document.activeElement.matches(arguments[0])", selector))

    def tab_to(self, selector: str) -> None:
        for _ in range(100):
            if self.has_focus(selector):
                return
            self.press(TAB)
        raise AssertionError(f"the Tab key never reached {selector}")

    def count(self, selector: str) -> int:
        return int(self.run("return document.querySelectorAll(arguments[0]).length", selector))

    def fields(self) -> dict[str, str]:
        """What the resize form shows."""
        return dict(self.run("return [...document.querySelectorAll('#resize [name]')]"
                             ".filter(e => e.checkVisibility()).map(e => [e.name, e.value])"))

    def overflowing(self) -> list[str]:
        """What scrolls sideways."""
        return list(self.run("return [...document.querySelectorAll('html, .scroll, dialog')]"
                             ".filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"))

    def text(self, selector: str) -> str:
        return str(self.run("return document.querySelector(arguments[0])?.innerText ?? ''",
                            selector))

    def await_text(self, selector: str, wanted: str) -> None:
        await_true(lambda: wanted in self.text(selector),
                   lambda: f"{selector} never had {wanted!r}. The page:\n{self.text('body')}")

    def await_none(self, selector: str) -> None:
        await_true(lambda: self.count(selector) == 0,
                   lambda: f"{selector} never went. The page:\n{self.text('body')}")

    def await_poll(self) -> None:
        """Returns when the figures of the busiest pool have been drawn again."""
        before = self.text(".pool")
        await_true(lambda: self.text(".pool") != before, lambda: "the page stands still")

    def complaints(self) -> list[str]:
        """The console's errors and warnings since the last call."""
        return [entry["message"] for entry in self.post("/se/log", type="browser")]

    def hosts_asked(self) -> set[str]:
        events = [json.loads(entry["message"])["message"]
                  for entry in self.post("/se/log", type="performance")]
        urls = [urllib.parse.urlsplit(event["params"]["request"]["url"])
                for event in events if event["method"] == "Network.requestWillBeSent"]
        return {url.netloc for url in urls if url.scheme not in ("data", "chrome")}


@contextlib.contextmanager
def open_browser() -> Iterator[Browser]:
    def listening() -> bool:
        with contextlib.suppress(ConnectionError):
            return bool(webdriver("GET", "/status")["ready"])
        return False

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home, subprocess.Popen(
            ["chromedriver", f"--port={DRIVER_PORT}", "--silent"], start_new_session=True,
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "TZ": "UTC"}) as driver:
        try:
            await_true(listening, lambda: "chromedriver did not start")
            # Chromium's sandbox does not start for root, which the namespace makes us.
            flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--no-proxy-server", "--disable-component-update", "--hide-scrollbars",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, "
                     f"EXCLUDE {NOT_LOOPBACK}"]
            browser = Browser(webdriver("POST", "/session", {"capabilities": {"alwaysMatch": {
                "goog:chromeOptions": {"args": flags},
                "goog:loggingPrefs": {"browser": "WARNING", "performance": "ALL"},
            }}})["sessionId"])
            browser.set_size(1280, 900)
            yield browser
        finally:
            os.killpg(driver.pid, signal.SIGKILL)


@dataclass
class Shop:
    process: "subprocess.Popen[str]"
    admin: str
    config: Path

    def turn(self, mood: str) -> None:
        print(mood, file=self.process.stdin, flush=True)

    def ask(self, path: str, body: object = None) -> Any:
        request = urllib.request.Request(f"http://{self.admin}/api/{path}",
                                         None if body is None else json.dumps(body).encode(),
                                         {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def set_pool(self, settings: str) -> None:
        self.ask("pool", {"name": POOL, "settings": settings})

    def pool(self, name: str = POOL) -> Any:
        return next(pool for pool in self.ask("status")["pools"] if pool["name"] == name)

    def await_status(self, condition: Callable[[Any], object]) -> None:
        await_true(lambda: condition(self.ask("status")), lambda: json.dumps(self.ask("status")))


@contextlib.contextmanager
def open_shop(name: str = "shop", group: str = "", host: str = "127.0.0.1", token: str = "",
              settings: str = CONFIG) -> Iterator[Shop]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, f"{name}.properties")
        config.write_text(settings)
        command = [arguments.shop.resolve(), name, urllib.parse.quote(group), config.name,
                   f"{host}:22222", token]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as process:
            try:
                assert process.stdout is not None
                admin = next((line for line in process.stdout if line.startswith(host)), "")
                assert admin, "the shop did not start"
                yield Shop(process, admin.strip(), config)
            finally:
                process.kill()


class PageTest(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(open_browser())

    def visit(self, shop: Shop) -> Browser:
        self.browser.post("/url", url="about:blank")
        self.browser.devtools("Storage.clearDataForOrigin", origin=f"http://{shop.admin}",
                              storageTypes="local_storage")
        self.browser.set_size(1280, 900)
        self.browser.complaints()
        self.browser.hosts_asked()
        self.browser.post("/url", url=f"http://{shop.admin}/")
        return self.browser

    def test_after_an_incident_a_new_page_names_the_method_that_caused_it(self) -> None:
        shop = self.enterContext(open_shop())
        shop.turn("slow")
        shop.await_status(lambda s: s["incidents"] and any(
            m["method"] == "charge" and m["longest_ms"] > 2000 for m in s["methods"]))
        # At the end it is getCart that holds every thread.
        shop.turn("rush")
        shop.await_status(lambda s: [h["method"] for h in s["holders"]] == ["getCart"])
        shop.turn("calm")
        shop.await_status(lambda s: s["health"]["level"] == "ok")

        page = self.visit(shop)
        page.await_text("#findings .good", "Calls are succeeding")
        self.assertRegex(page.text("#past"),
                         rf"(?s){POOL} was exhausted.*charge.*From {CLOCK}, for \d+\ss")
        self.assertEqual(page.text(".pool [data-key='Refused/s'] b"), "0")
        self.assertRegex(page.text(".pool [data-key='Busy threads']"), r"peak 16 at \d\d:")
        for chart in (".traffic [data-key='Failed/s']", ".pool [data-key='Refused/s']"):
            self.assertIn("peak", page.text(chart))
            self.assertGreater(page.count(f"{chart} .band"), 0)

        # From here on, a phone with a keyboard.
        page.set_size(360, 740)
        page.tab_to("#past button")
        page.press(ENTER)
        self.assertTrue(page.has_focus(".incident[open] summary"))
        self.assertRegex(page.text(".incident[open] .blame"), r"(?s)^\d+%\s+charge.*getCart")
        page.tab_to("#methods [data-name*=charge]")
        page.press(ENTER)
        page.await_text(".calls [data-key^=Failed]", "refused by the pool")
        self.assertRegex(page.text(".calls [data-key^=Slowest] tbody tr"), r"(?s)\d\ss.*customers")
        page.tab_to(".calls .copyable")
        page.await_poll()
        self.assertEqual(page.run("return getSelection().toString()").strip(), TRACE_ID)
        page.tab_to("#ranges [data-name='3600']")
        page.press(ENTER)
        page.await_text("#ranges [aria-pressed=true]", "1\xa0h")
        self.assertEqual(page.overflowing(), [])
        self.assertEqual(page.complaints(), [])
        self.assertEqual(page.hosts_asked(), {shop.admin})

    def test_an_exhausted_pool_is_explained_and_cured_by_keyboard(self) -> None:
        shop = self.enterContext(open_shop())
        page = self.visit(shop)
        page.await_text("#findings .good", "Calls are succeeding")
        shop.turn("slow")
        page.await_text(".finding.first.bad", f"{POOL} is exhausted")
        for first in (".finding", "#methods tbody tr", "#holders tbody tr", "#running tbody tr"):
            page.await_text(first, "charge")

        # A poll comes between two keys, and takes neither the first one nor the focus.
        page.set_size(360, 740)
        page.tab_to(".finding [data-action=resize]")
        page.press(ENTER + "6")
        page.await_poll()
        self.assertEqual(page.overflowing(), [])
        page.press("4" + TAB + TAB + "e" + TAB + ENTER)
        page.await_text(".pool [data-key='Busy threads']", "of 64")
        page.await_text("#live", "threads=64 outranks the configured 16. A restart loses it")
        self.assertEqual(shop.pool()["live"], {"threads": "64", "threadpool": "eager"})

        # The button that had the focus goes with its finding, and no other pool's gets it.
        page.await_text("#past", f"{POOL} was exhausted")
        self.assertTrue(page.has_focus("#top"))
        page.tab_to("#pools .more")
        page.press(ENTER)
        page.await_text("#pools", "consumer:127.0.0.13:20883")
        page.tab_to("#filter")
        page.press("GETCART")
        page.await_text("#pools", "Nothing matches")
        self.assertIn("getCart", page.text("#methods tbody tr:only-child"))
        self.assertEqual(page.complaints(), [])

        shop.process.send_signal(signal.SIGSTOP)
        page.await_text("#trouble", "The process is not answering")
        shop.process.send_signal(signal.SIGCONT)
        page.await_text("#state", "online")
        self.assertEqual(page.text("#trouble"), "")

    def test_a_provider_that_is_down_is_named_though_no_call_fails(self) -> None:
        shop = self.enterContext(open_shop())
        page = self.visit(shop)
        page.await_text("#findings .good", "Calls are succeeding")
        shop.turn("closure")
        page.await_text("#consumers tbody tr", "127.0.0.13:20883\tdown")
        page.await_text(".finding.first.warn", "127.0.0.13:20883")
        self.assertEqual(page.count("#findings .good, #findings .bad"), 0)

    def test_the_top_is_not_green_while_calls_fail_or_a_limit_refuses_them(self) -> None:
        with open_shop() as shop:
            page = self.visit(shop)
            page.await_text("#findings .good", "Calls are succeeding")
            shop.turn("failing")
            page.await_text("#findings .bad", "shop.Checkout")
            self.assertEqual(page.count("#top .good, header .good"), 0)
        with open_shop(settings="dubbo.provider.executes=2\n") as shop:
            shop.turn("slow")
            page = self.visit(shop)
            page.await_text("#incidents", "executes")
            page.await_text("#findings .bad", "charge")
            self.assertEqual(page.count("#top .good, .finding [data-action=resize]"), 0)

    def test_a_full_mailbox_shows_its_inbox_and_can_be_resized(self) -> None:
        shop = self.enterContext(open_shop(settings=CONFIG + "dubbo.protocol.dispatcher=mailbox"))
        page = self.visit(shop)
        page.await_text(".finding.first.bad", "mailbox:shop.Checkout")
        self.assertIn("queues=8", page.text(".finding code"))
        self.assertIn("of 4", page.text(".pool [data-key=Queue]"))
        page.click(".finding [data-action=resize]")
        self.assertEqual(page.fields(), {"queues": "4"})
        page.press("100" + ENTER)
        page.await_text(".pool [data-key=Queue]", "of 100")
        await_true(lambda: shop.pool("mailbox:shop.Checkout")["waiting"] > 4,
                   lambda: "the inbox took no more")

        page.click(".pool [data-action=resize]")
        shop.process.kill()
        shop.process.wait()
        self.enterContext(open_shop())
        page.await_text("#resize-news", "The pool has gone")
        page.press(ENTER)
        page.await_text("#resize .error", "no longer has the pool mailbox:shop.Checkout")
        page.press(ESCAPE)
        page.await_none("#resize[open]")
        self.assertFalse(page.has_focus("[data-action=resize]"))

    def test_a_custom_pool_without_limits_claims_none(self) -> None:
        shop = self.enterContext(open_shop(settings="dubbo.protocol.threadpool=serial\n"))
        page = self.visit(shop)
        page.await_text(".pool", "It reports no limits")
        self.assertNotIn(" of ", page.text(".pool").replace("\n", " "))
        page.click(".pool [data-action=resize]")
        self.assertIn("reports no limits", page.text("#resize"))
        self.assertEqual(set(page.fields()), set(shop.pool()["changeable"]))
        page.press("8" + ENTER)
        page.await_text("#toast", "was given threads=8. It reports no limits")
        page.click(".pool [data-action=resize]")
        page.tab_to("#resize select")
        page.press("f")
        page.click("#resize .primary")
        page.await_text(".pool [data-key='Busy threads']", "of 8")
        self.assertIn("No set queue", page.text(".pool"))
        self.assertEqual(shop.pool()["live"], {"threadpool": "fixed", "threads": "8"})

    def test_the_form_does_what_it_shows_whatever_happens_meanwhile(self) -> None:
        with open_shop() as shop:
            page = self.visit(shop)
            page.await_text(".pool", POOL)
            page.click(".pool [data-action=resize]")
            shop.set_pool("threads=40")
            page.await_text("#resize-news", "changed to threads=40")
            page.click("#resize .primary")
            page.await_text("#toast", "now has threads=16")
            self.assertEqual(shop.pool()["settings"]["threads"], "16")
            page.await_none("[aria-busy]")
            self.assertTrue(page.has_focus(f"[data-name='{POOL}']"))

            page.press(ENTER)
            shop.set_pool("queues=9&alive=5000")
            page.click("#undo")
            page.await_text("#toast", "as configured again")
            self.assertEqual(shop.pool()["live"], {})

            shop.set_pool("threads=40")
            page.await_text(".pool", "of 40")
            page.click(".pool [data-action=resize]")
        page.click("#resize .primary")
        page.await_text("#resize .error", "not answering")
        with open_shop() as shop:
            page.await_text("#resize-news", "The process restarted")
            page.click("#resize .primary")
            page.await_none("#resize[open]")
            self.assertEqual(shop.pool()["live"], {"threads": "40"})

    def test_a_live_change_is_said_to_outrank_the_file_and_missed_after_a_restart(self) -> None:
        with open_shop() as shop:
            shop.set_pool("threads=40")
            page = self.visit(shop)
            page.await_text("#live", "threads=40 outranks the configured 16")
            shop.config.write_text(CONFIG.replace("16", "24") + "dubbo.provider.version=2\n")
            page.click("[data-action=refresh]")
            page.await_text("#toast", "threads=40 outranks the configured 24")
            self.assertIn("needs a restart", page.text("#toast"))
            page.post("/url", url="about:blank")
        with open_shop() as shop:
            page.post("/url", url=f"http://{shop.admin}/")
            page.await_text("#live .lost", "It had threads=40 when this browser last saw it, at")
            page.post("/refresh")
            page.await_text("#live .lost", "has threads=16")
            page.click("[data-action=reapply]")
            page.await_text("#live .live", "threads=40")
            self.assertEqual(page.count(".lost"), 0)
            page.click("#live [data-action=undo]")
            page.await_none("#live .notice")
            self.assertEqual(shop.pool()["live"], {})

    def test_the_token_is_asked_for_and_markup_stays_text(self) -> None:
        shop = self.enterContext(open_shop(MARKUP, MARKUP, NOT_LOOPBACK, "open-sesame-0123456789"))
        shop.turn("slow")
        page = self.visit(shop)
        page.await_text("#token[open]", "needs its token")
        page.press("wrong" + ENTER)
        page.await_text("#token[open]", "not accepted")
        page.press("open-sesame-0123456789" + ENTER)
        for place in ("h1", "#findings", "#methods", "#running", "#holders", "#incidents",
                      "#exports", "#settings"):
            page.await_text(place, MARKUP)

        shop.config.write_text("dubbo.protocol.threads=many\n")
        page.click("[data-action=refresh]")
        page.await_text("#toast", f"{MARKUP}.properties:1")
        page.await_text("#findings", f"{MARKUP}.properties:1")
        self.assertEqual(page.run("return document.images.length"), 0)

        page.click("#toggle")
        page.press(ESCAPE)
        page.await_poll()
        self.assertEqual(page.text("#state"), "online")
        page.click("#toggle")
        page.click("#offline .danger")
        page.await_text("#state", "offline")
        page.click("#toggle")
        page.await_text("#state", "online")

        # Chromium logs each answer that is not a success: two for the token, one for the file.
        self.assertEqual([line.partition("status of ")[2][:3] or line
                          for line in page.complaints()], ["401", "401", "400"])
        self.assertEqual(page.hosts_asked(), {shop.admin})


def take_screenshot(file: Path) -> None:
    with open_browser() as page, open_shop() as shop:
        time.sleep(38)  # The charts get a calm past, and then a troubled one.
        shop.turn("slow")
        time.sleep(22)
        page.post("/url", url=f"http://{shop.admin}/")
        page.await_text(".finding", "is exhausted")
        page.await_poll()
        page.set_size(1280, 18 + round(page.run(
            "return document.querySelector('#methods').getBoundingClientRect().bottom")))
        file.write_bytes(base64.b64decode(page.devtools("Page.captureScreenshot")["data"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shop", type=Path)
    parser.add_argument("--screenshot", type=Path, metavar="FILE")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv,
                              "--isolated"])
    os.environ["PATH"] += ":/sbin"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", f"{NOT_LOOPBACK}/32", "dev", "lo"], check=True)
    if arguments.screenshot:
        take_screenshot(arguments.screenshot)
    else:
        unittest.main(argv=sys.argv[:1], verbosity=2)
