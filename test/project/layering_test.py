"""Checks the shape of the source tree: its folders, and who may include what."""

import os
import re
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Lowest first: a layer may include itself and those before it.
LAYERS = ["spi", "remoting", "protocol", "framework"]
# The same for the folders in each layer, where "." is its top. Its public headers come before all.
ORDER = {
    "spi": ["base", "log", "url", "extension", "meter", "pool", "timer"],
    "remoting": ["loop", "dispatch", "tls", "transport", "exchange", "."],
    "protocol": ["message", "hessian", "java", "serialization", "call", "codec", "service",
                 "inproc", "dubbo", "triple"],
    "framework": ["cluster/arguments", "cluster/rules", "config", "discovery", "registry",
                  "registry/dns", "cluster", "trace", "monitor", "admin", "coroutine",
                  "provider",
                  "consumer", "registry/nacos", "registry/zookeeper", "application", "testing",
                  "cli", "codegen"],
}
FOLDERS = {*LAYERS, "samples", "test", "docs"}
# Beside the standard library, these are all that tandem.pc gives a user's program.
PUBLIC_DEPENDENCIES = ("absl/", "google/protobuf/", "tandem/java_value.pb.h")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def is_public(path: Path) -> bool:
    return path.parts[0] in LAYERS and path.parts[1:3] == ("include", "tandem")


def folder_of(path: Path) -> str:
    return path.parent.relative_to(path.parts[0]).as_posix()


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project file that `source` means by `name`, or None for any other header."""
    for folder in [source.parent, Path(), *(Path(layer, "include") for layer in LAYERS)]:
        if (root / folder / name).is_file():
            return Path(os.path.normpath(folder / name))
    return None


def objection(source: Path, name: str, target: Path | None) -> str | None:
    """Why `source` may not include `name`, which is the project file `target` if that is set."""
    if target is None:
        is_standard = re.fullmatch("[a-z_]+", name)
        if is_public(source) and not is_standard and not name.startswith(PUBLIC_DEPENDENCIES):
            return "a public header needs only the standard library, abseil and protobuf"
        return None
    home, target_home = source.parts[0], target.parts[0]
    if home == "samples":
        allowed = is_public(target) or target_home == "samples"
        return None if allowed else "a sample uses public headers only"
    if target_home not in LAYERS[:LAYERS.index(home) + 1]:
        return "includes point one way: framework, protocol, remoting, spi"
    if is_public(source) and not is_public(target):
        return "a public header includes no private one"
    if target_home == home and not is_public(target):
        order, ours, theirs = ORDER[home], folder_of(source), folder_of(target)
        if ours not in order or theirs not in order:
            return "each folder needs a place in ORDER"
        if order.index(theirs) > order.index(ours):
            return f"{ours} comes before {theirs} in {home}"
    return None


def violations(root: Path) -> Iterator[str]:
    for folder in sorted(root.iterdir()):
        is_build = folder.name == "build" or (folder / "meson-info").is_dir()
        if folder.is_dir() and not (folder.name in FOLDERS or folder.name[0] == "." or is_build):
            yield f"{folder.name}/: the top-level folders are {', '.join(sorted(FOLDERS))}"
    for home in [*LAYERS, "samples"]:
        for file in sorted([*(root / home).rglob("*.h"), *(root / home).rglob("*.cc")]):
            source = file.relative_to(root)
            for name in INCLUDE.findall(file.read_text(encoding="utf-8")):
                if why := objection(source, name, resolve(root, source, name)):
                    yield f"{source} includes {name}: {why}"


class LayeringTest(unittest.TestCase):
    maxDiff = None

    def test_the_tree_keeps_the_rules(self) -> None:
        self.assertTrue((ROOT / "spi/include/tandem/url.h").is_file())
        self.assertEqual(list(violations(ROOT)), [])

    def test_each_rule_notices_a_breach(self) -> None:
        headers = ["spi/base/text.h", "spi/pool/task.h", "protocol/include/tandem/call.h",
                   "test/support/catch.h"]
        breaches = [
            ("spi/pool/pool.cc", '"tandem/call.h"', "one way"),
            ("spi/pool/pool.cc", '"../../protocol/include/tandem/call.h"', "one way"),
            ("framework/run.cc", '"test/support/catch.h"', "one way"),
            ("protocol/include/tandem/filter.h", '"spi/base/text.h"', "no private one"),
            ("remoting/include/tandem/loop.h", "<uv.h>", "only the standard library"),
            ("spi/include/tandem/log.h", '"spdlog/spdlog.h"', "only the standard library"),
            ("samples/greeter/main.cc", '"spi/base/text.h"', "public headers only"),
            ("spi/base/text.cc", '"spi/pool/task.h"', "base comes before pool"),
            ("spi/other/thing.cc", '"spi/base/text.h"', "a place in ORDER"),
            ("tools/main.cc", "<string>", "top-level folders"),
        ]
        for source, include, complaint in breaches:
            with self.subTest(source=source, include=include), tempfile.TemporaryDirectory() as tmp:
                files = dict.fromkeys(headers, "") | {source: f"#include {include}\n"}
                for name, text in files.items():
                    Path(tmp, name).parent.mkdir(parents=True, exist_ok=True)
                    Path(tmp, name).write_text(text, encoding="utf-8")
                [found] = violations(Path(tmp))
                self.assertIn(complaint, found)


if __name__ == "__main__":
    unittest.main()
