#!/usr/bin/env python3
"""Compiles a Java program, and writes the file with which `java @FILE CLASS` runs it."""

import argparse
import hashlib
import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="the argument file; all else goes in a folder beside it")
    add("inputs", type=Path, nargs="+", help=".java, .proto and .jar files, and resources")
    add("--libraries", type=Path, required=True, help="a file that holds a class path")
    add("--checksums", type=Path, help="what sha256sum must say of each library")
    add("--protoc")
    add("--proto-path", type=Path, help="where Tandem's own .proto files are")
    add("--dubbo-compiler", type=Path, help="the class path of Dubbo's plugin")
    add("--stubs", action="append", default=[], help="a .proto file that also gets Dubbo's stubs")
    add("--extract", action="append", default=[], help="a file to take out of the libraries")
    add("--host-name", default="loopback", help="the one name that the program can resolve")
    add("--jvm", default=" ".join(QUICK_START), help="the JVM's flags")
    add("--opens", action="append", default=[], help="a package of java.base to open")
    return parser.parse_args()


def generate(options: argparse.Namespace, protos: list[Path], folder: Path) -> list[Path]:
    """The Java sources of `protos`."""
    if not protos:
        return []
    protoc = [options.protoc, f"-I{options.proto_path}", f"-I{protos[0].parent}"]
    subprocess.run([*protoc, f"--java_out={folder}", *protos], check=True)
    if options.stubs:
        plugin = folder / "protoc-gen-dubbo"
        command = ["java", *QUICK_START, "-cp", options.dubbo_compiler.read_text(),
                   "org.apache.dubbo.gen.tri.Dubbo3TripleGenerator"]
        plugin.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
        plugin.chmod(0o755)
        subprocess.run([*protoc, f"--plugin={plugin}", f"--dubbo_out={folder}", *options.stubs],
                       check=True)
    return sorted(folder.rglob("*.java"))


def verify(jars: list[str], checksums: Path) -> None:
    pinned = set(checksums.read_text().splitlines())
    found = {f"{hashlib.sha256(jar.read_bytes()).hexdigest()}  {jar.name}"
             for jar in map(Path, jars)}
    if strangers := sorted(found - pinned):
        sys.exit("\n".join([f"{checksums} does not list:", *strangers]))


def extract(names: list[str], jars: list[str], folder: Path) -> None:
    for jar in jars if names else []:
        with zipfile.ZipFile(jar) as archive:
            archive.extractall(folder, set(names) & set(archive.namelist()))


def main() -> None:
    options = parse_arguments()
    home = options.output.resolve().with_suffix(".java.d")
    classes, generated = home / "classes", home / "generated"
    shutil.rmtree(home, ignore_errors=True)
    classes.mkdir(parents=True)
    generated.mkdir()

    inputs: dict[str, list[Path]] = {".java": [], ".proto": [], ".jar": []}
    for path in (given.resolve() for given in options.inputs):
        if path.suffix in inputs:
            inputs[path.suffix].append(path)
        else:
            copy = classes / str(path).rpartition("/resources/")[2]
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(path, copy)

    jars = [*map(str, inputs[".jar"]), *options.libraries.read_text().split(":")]
    if options.checksums:
        verify(jars, options.checksums)
    sources = inputs[".java"] + generate(options, inputs[".proto"], generated)
    subprocess.run(["javac", *(f"-J{flag}" for flag in QUICK_START), "--release", "11", "-g",
                    "-proc:none", "-encoding", "UTF-8", "-cp", ":".join(jars), "-d", classes,
                    *sources], check=True)
    extract(options.extract, jars, home)

    # Given "localhost" or 127.0.0.1, Dubbo listens on every interface and connects to the
    # machine's outward address, and gRPC's server listens on that of the machine's name. So the
    # programs use a name that Dubbo does not recognize, and every name they know is loopback.
    (home / "hosts").write_text(f"127.0.0.1 {options.host_name} {socket.gethostname()}\n")
    options.output.write_text("\n".join([
        options.jvm,
        *(f"--add-opens java.base/{package}=ALL-UNNAMED" for package in options.opens),
        f'"-Djdk.net.hosts.file={home / "hosts"}"',
        f'"-Duser.home={home}"',
        f'-cp "{":".join([str(classes), *jars])}"\n',
    ]))


if __name__ == "__main__":
    main()
