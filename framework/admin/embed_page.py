"""Writes the table of page.h, with each file byte for byte.

Usage: embed_page.py OUTPUT.cc FILE...
"""

import sys
from pathlib import Path

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
SOURCE = """#include "framework/admin/page.h"

std::span<const tandem::admin::PageFile> tandem::admin::PageFiles() {{
  static constexpr PageFile kFiles[] = {{
{rows}}};
  return kFiles;
}}
"""


def row(file: Path) -> str:
    data = file.read_bytes()
    lines = ("".join(f"\\{byte:o}" for byte in line) for line in data.splitlines(keepends=True))
    literal = '"\n"'.join(lines)
    path = file.name.removesuffix("index.html")
    return f'{{"/{path}", "{TYPES[file.suffix]}; charset=utf-8", {{"{literal}", {len(data)}}}}},\n'


def main(output: str, *files: str) -> None:
    rows = "".join(row(Path(name)) for name in files)
    Path(output).write_text(SOURCE.format(rows=rows), "ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
