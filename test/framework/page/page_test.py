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
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HANG = 60
DRIVER_PORT = 9515
NOT_LOOPBACK = "192.0.2.1"
ENTER, ESCAPE = "\ue007", "\ue00c"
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
        self.post(self.element(selector) + "/click")

    def press(self, keys: str) -> None:
        """Types into whatever has the focus."""
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.post("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def text(self, selector: str) -> str:
        return str(self.run("return document.querySelector(arguments[0])?.innerText ?? ''",
                            selector))

    def await_text(self, selector: str, wanted: str) -> None:
        await_true(lambda: wanted in self.text(selector),
                   lambda: f"{selector} never had {wanted!r}. The page:\n{self.text('body')}")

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
            env={"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home}) as driver:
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

    def slow_down(self) -> None:
        print(file=self.process.stdin, flush=True)


@contextlib.contextmanager
def open_shop(name: str = "shop", group: str = "", host: str = "127.0.0.1",
              token: str = "") -> Iterator[Shop]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, f"{name}.properties")
        config.write_text(CONFIG)
        command = [arguments.shop.resolve(), name, urllib.parse.quote(group), config.name,
                   f"{host}:22222", token]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              text=True) as process:
            try:
                assert process.stdout is not None
                admin = process.stdout.readline().strip()
                assert admin, "the shop did not start"
                yield Shop(process, admin, config)
            finally:
                process.kill()


class PageTest(unittest.TestCase):
    browser: Browser

    @classmethod
    def setUpClass(cls) -> None:
        cls.browser = cls.enterClassContext(open_browser())

    def visit(self, shop: Shop) -> Browser:
        self.browser.post("/url", url="about:blank")
        self.browser.complaints()
        self.browser.hosts_asked()
        self.browser.post("/url", url=f"http://{shop.admin}/")
        return self.browser

    def test_an_exhausted_pool_is_explained_and_cured(self) -> None:
        shop = self.enterContext(open_shop())
        page = self.visit(shop)
        page.await_text("#consumers tbody tr", "127.0.0.13:20883\tdown")
        shop.slow_down()
        page.await_text(".finding:first-child", "provider:20880 is exhausted")
        page.await_text(".finding:first-child", "charge of shop.Checkout holds 16 of 16 threads")
        for first_row in ("#methods", "#running", "#exhaustions"):
            page.await_text(f"{first_row} tbody tr", "charge")

        # A poll comes between two keys, and takes neither the first one nor the focus.
        page.click(".finding button")
        page.press("6")
        page.await_poll()
        page.press("4")
        page.click("#resize option:nth-child(4)")
        page.click("#resize .primary")
        page.await_text(".pool [data-key=busy]", "of 64")
        page.await_text(".pool", "eager")
        page.await_text("#settings", "threads\t64\tlive change")

        page.await_text("#findings", "provider:20880 has recovered")
        refused = page.text(".pool small").split("·")[-1]
        self.assertIn("refused", refused)
        page.await_poll()
        self.assertEqual(page.text(".pool small").split("·")[-1], refused)
        self.assertEqual(page.text(".pool [data-key=refused] b"), "0")

        page.click(".pool button")
        page.click("#undo")
        page.await_text(".pool [data-key=busy]", "of 16")

        page.click("#pools .more")
        page.await_text("#pools", "consumer:127.0.0.13:20883")
        page.click("#filter")
        page.press("GETCART")
        page.await_text("#pools", "Nothing matches")
        self.assertIn("getCart", page.text("#methods tbody tr:only-child"))

        page.set_size(360, 740)
        self.assertEqual(page.run("return document.documentElement.scrollWidth"), 360)
        page.set_size(1280, 900)
        self.assertEqual(page.complaints(), [])
        self.assertEqual(page.hosts_asked(), {shop.admin})

        shop.process.send_signal(signal.SIGSTOP)
        page.await_text("#trouble", "The process is not answering")
        shop.process.send_signal(signal.SIGCONT)
        page.await_text("#state", "online")
        self.assertEqual(page.text("#trouble"), "")

    def test_the_token_is_asked_for_and_markup_stays_text(self) -> None:
        shop = self.enterContext(open_shop(MARKUP, MARKUP, NOT_LOOPBACK, "open-sesame-0123456789"))
        shop.slow_down()
        page = self.visit(shop)
        page.await_text("#token[open]", "needs its token")
        page.press("wrong" + ENTER)
        page.await_text("#token[open]", "not accepted")
        page.press("open-sesame-0123456789" + ENTER)
        for place in ("h1", "#findings", "#methods", "#running", "#exhaustions", "#exports",
                      "#settings"):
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
        page.set_size(1280, 1000)
        page.post("/url", url=f"http://{shop.admin}/")
        time.sleep(16)  # The charts get a calm past, and then a troubled one.
        shop.slow_down()
        time.sleep(15)
        bottom = page.run("return document.querySelector('.pair').getBoundingClientRect().bottom")
        page.set_size(1280, round(bottom) + 18)
        page.await_text(".finding", "holds 16 of 16")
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
