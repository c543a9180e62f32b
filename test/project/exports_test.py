"""The shared library exports the public API and nothing else. Usage: exports_test.py LIBRARY"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADERS = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("*/include/tandem/*.h"))
CODE = re.sub(r"//.*", "", HEADERS)
# A class that is only named there, as in `class Runtime;`, is private.
PUBLIC = {*re.findall(r"\b(?:class|struct) (?:\[\[\w+\]\] )?(\w+)[^;{]*\{", CODE),
          *re.findall(r"(\w+)(?:\(| =)", CODE)}
GENERATED = re.compile(
    r"(descriptor_table|TableStruct)_tandem_2f|tandem::(_?JavaForm|_?GenericRe|Generic[A-Z]?\w*::"
    r"|_?JavaValue|java_)|.*Arena::\w+<tandem::(JavaForm|JavaValue|GenericRe)")


def is_public(symbol: str) -> bool:
    name = re.sub(r"^[\w -]+ (for|to) ", "", symbol)
    owner = re.match(r"(?:[^(]* )?tandem::(?:internal::|testing::)?(\w+)", name)
    return bool(GENERATED.match(name) or (owner and owner[1] in PUBLIC))


class ExportsTest(unittest.TestCase):
    maxDiff = None

    def test_only_public_symbols_are_exported(self) -> None:
        symbols = subprocess.check_output(
            ["nm", "-DC", "--defined-only", "--format=just-symbols", sys.argv[1]],
            text=True).splitlines()
        self.assertTrue(any(symbol.startswith("tandem::Url::Parse") for symbol in symbols))
        self.assertEqual([symbol for symbol in symbols if not is_public(symbol)], [])

    def test_a_private_symbol_is_noticed(self) -> None:
        for symbol in ["tandem::Runtime::Stop()", "vtable for tandem::Connection", "uv_run",
                       "tandem::Quote(tandem::Url)", "tandem::hessian::Reader::Skip()",
                       "std::vector<tandem::Url>::clear()"]:
            self.assertFalse(is_public(symbol), symbol)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
