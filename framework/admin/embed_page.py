"""Wraps each file, byte for byte, in a C++ function named after it: app.js becomes AppJs().

Usage: embed_page.py OUTPUT.cc FILE...
"""

import sys
from pathlib import Path


def define(file: Path) -> str:
    data = file.read_bytes()
    lines = ("".join(f"\\{byte:o}" for byte in line) for line in data.splitlines(keepends=True))
    literal = '"\n"'.join(lines)
    name = file.name.title().replace(".", "")
    return f'std::string_view tandem::admin::{name}() {{ return {{"{literal}", {len(data)}}}; }}\n'


def main(output: str, *files: str) -> None:
    functions = "".join(define(Path(name)) for name in files)
    Path(output).write_text(f'#include "framework/admin/page.h"\n\n{functions}', "ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
