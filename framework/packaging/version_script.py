"""Writes the linker's version script, which exports only what the public headers declare.

Usage: version_script.py GENERATED_HEADER OUTPUT DEPFILE
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# clang-format starts a line with a declaration only if that is directly in a namespace.
DECLARATION = re.compile(
    r"(?:class|struct) (?:\[\[\w+\]\] )?(\w+)[^;]*$|(?!using |template )[\w\[][^(=]*?(\w+)(?:\(| =)"
    r"|extern .* (\w+);")
# How the Itanium ABI begins the name of a member, of its statics, of a class's tables and a thunk.
PREFIXES = ["N", "N[KOR]", "NK[OR]", "ZN", "ZNK", "GVZN", "GVZNK", "T[HISV]N", "Thn*_N"]


def mangle(*names: str) -> str:
    return "".join(f"{len(name)}{name}" for name in names)


def entity(*names: str) -> Iterator[str]:
    return (f"_Z{prefix}{mangle(*names)}*" for prefix in PREFIXES)


def of_header(text: str) -> Iterator[str]:
    scopes: list[str] = []
    for line in text.splitlines():
        if opened := re.match(r"namespace ([\w:]+) \{", line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif scopes and (found := DECLARATION.match(line)):
            yield from entity(*"::".join(scopes).split("::"), found[1] or found[2] or found[3])


def of_proto(text: str) -> Iterator[str]:
    for name in re.findall(r"^message (\w+)", text, re.MULTILINE):
        yield from entity("tandem", name)
        yield f"_ZN6tandem[0-9][0-9]{name}_*"
        yield f"_ZN6tandem[0-9][0-9]_{name}_*"
        yield f"_ZN6google8protobuf5Arena*IN{mangle('tandem', name)}E*"
    for name in re.findall(r"(java_\w+) = \d", text):
        yield f"_ZN{mangle('tandem', name)}*"


def main(generated: str, output: str, depfile: str) -> None:
    folders = [ROOT / layer / "include/tandem" for layer in ("spi", "remoting", "protocol",
                                                             "framework")]
    files = [file for folder in folders for file in folder.iterdir()]
    patterns = {"descriptor_table_tandem_2f*", "_ZN[0-9][0-9]TableStruct_tandem_2f*"}
    for file in [*files, Path(generated)]:
        if read := {".h": of_header, ".proto": of_proto}.get(file.suffix):
            patterns.update(read(file.read_text(encoding="utf-8")))
    listed = "".join(f"  {pattern};\n" for pattern in sorted(patterns))
    Path(output).write_text(f"{{\nglobal:\n{listed}local:\n  *;\n}};\n", encoding="utf-8")
    inputs = " ".join(str(path).replace(" ", "\\ ") for path in [*folders, *files])
    Path(depfile).write_text(f"{output}: {inputs}\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
