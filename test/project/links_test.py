"""Checks that each relative link in the documentation leads to a file, and to a heading in it."""

import re
import unittest
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CODE_BLOCK = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
HEADING = re.compile(r"^#+ +(.*)$", re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)\)")
SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def anchors(text: str) -> set[str]:
    """The anchors that GitHub gives the headings. It numbers those that repeat."""
    counts = Counter(re.sub(r"[^\w -]", "", LINK.sub("", heading)).lower().replace(" ", "-")
                     for heading in HEADING.findall(CODE_BLOCK.sub("", text)))
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def relative_links(text: str) -> list[str]:
    prose = CODE_SPAN.sub("", CODE_BLOCK.sub("", text))
    return [link for link in LINK.findall(prose) if not SCHEME.match(link)]


def resolves(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.is_file() and anchor in anchors(read(target)) if anchor else target.exists()


class LinksTest(unittest.TestCase):
    maxDiff = None

    def test_each_relative_link_resolves(self) -> None:
        pages = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
        pages += sorted((ROOT / "docs").rglob("*.md"))
        links = [(page, link) for page in pages for link in relative_links(read(page))]
        self.assertTrue(links)
        broken = [f"{page.relative_to(ROOT)}: {link}" for page, link in links
                  if not resolves(page, link)]
        self.assertEqual(broken, [])

    def test_a_missing_file_or_heading_does_not_resolve(self) -> None:
        for link in ["missing.md", "missing.md#tandem", "#missing", "docs#tandem"]:
            self.assertFalse(resolves(ROOT / "README.md", link), link)

    def test_anchors_drop_punctuation_and_skip_code(self) -> None:
        text = "# The `dubbo.ssl` keys\n```sh\n# a comment\n```\n## Java's\n## Java's\n"
        self.assertEqual(anchors(text), {"the-dubbossl-keys", "javas", "javas-1"})

    def test_code_and_other_sites_are_not_links(self) -> None:
        text = "[`a`](a.md#b) `f[0](x)` [c](https://example.com)\n```\n[](auto)\n```\n![d](d.png)"
        self.assertEqual(relative_links(text), ["a.md#b", "d.png"])


if __name__ == "__main__":
    unittest.main()
