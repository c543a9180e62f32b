"""Joins Java files into one, which `java` can run from source, and wraps it in C++.

Usage: embed_java.py OUTPUT.cc MAIN.java [OTHER.java...]
"""

import sys
from pathlib import Path


def main(output: str, *sources: str) -> None:
    lines = [line for name in sources for line in Path(name).read_text("ascii").splitlines()]
    imports = sorted({line for line in lines if line.startswith("import ")})
    java = "\n".join(imports + [line for line in lines if line not in imports])
    Path(output).write_text(
        '#include "framework/cli/importer_source.h"\n\n'
        f'std::string_view tandem::cli::ImporterSource() {{ return R"java({java}\n)java"; }}\n',
        "ascii")


if __name__ == "__main__":
    main(*sys.argv[1:])
