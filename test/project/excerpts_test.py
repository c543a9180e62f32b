"""Checks that the code in the README and the manual comes from files that the tests run."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECIPES = ROOT / "test/project/greeter"
BLOCK = re.compile(r"^ *```(?:cpp|c\+\+|proto|protobuf)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
ELISION = "// ..."


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def whole_lines(text: str) -> str:
    """Its lines without indentation, each between line breaks so that no part of one can match."""
    return "".join(f"\n{line.strip()}\n" for line in text.strip().splitlines())


def is_excerpt(block: str, source: str) -> bool:
    """Whether `source` has the block's runs of lines in order, with anything at each elision."""
    rest = whole_lines(source)
    for run in filter(None, map(whole_lines, block.split(ELISION))):
        _, found, rest = rest.partition(run)
        if not found:
            return False
    return True


class ExcerptsTest(unittest.TestCase):
    maxDiff = None

    def test_each_block_is_an_excerpt_of_a_sample(self) -> None:
        samples = [read(path) for path in (ROOT / "samples").rglob("*")
                   if path.suffix in (".cc", ".h", ".proto")]
        blocks = {}
        for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
            text = read(page)
            for block in BLOCK.finditer(text):
                line = text.count("\n", 0, block.start()) + 1
                blocks[f"{page.relative_to(ROOT)}:{line}"] = block[1]
        self.assertTrue(blocks)
        strays = [place for place, block in blocks.items()
                  if not any(is_excerpt(block, sample) for sample in samples)]
        self.assertEqual(strays, [], f"copy from samples/, and mark a gap with '{ELISION}'")

    def test_the_page_on_installing_shows_each_recipe_whole(self) -> None:
        page = read(ROOT / "docs/reference/install.md")
        for recipe in RECIPES.iterdir():
            shown = re.sub(r"(?m)^#.*\n", "", read(recipe))
            self.assertTrue(f"\n{shown}```" in page, f"it does not show {recipe} as it is")

    def test_only_indentation_and_elisions_may_differ(self) -> None:
        source = "void F() {\n  One();\n\n  Two();\n  Three();\n}\n"
        for block in ["One();\n\nTwo();", "void F() {\n  // ...\n}", "One();\n// ...\n\nThree();"]:
            self.assertTrue(is_excerpt(block, source), block)
        for block in ["Four();", "One()", "One();\nThree();", "Two();\n// ...\nOne();",
                      "One();\n// ...\nOne();", "Two();  // again"]:
            self.assertFalse(is_excerpt(block, source), block)


if __name__ == "__main__":
    unittest.main()
