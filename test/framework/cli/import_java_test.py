"""Runs `tandem import-java` on jars built from java/.

Usage: import_java_test.py TANDEM PRINT_MAPPING PROTOC CXX...
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PUBLIC_PROTOS = HERE.parents[2] / "protocol/include"
TANDEM, PRINT_MAPPING = (str(Path(name).resolve()) for name in sys.argv[1:3])
PROTOC, *CXX = sys.argv[3:]
SHOP = "shop.OrderService"
AWKWARD = "names.tandem.google.namespace.Awkward"

folder = Path()


def run(*command: str | Path, stdin: bytes = b"") -> str:
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} failed: {done.stderr.decode()}")
    return done.stdout.decode()


def tandem(*arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [TANDEM, *arguments], cwd=folder, capture_output=True, encoding="utf-8",
        env={**os.environ, "TMPDIR": str(folder / "scratch"), **environment})


def pack(jar: str, classes: str, *packages: str) -> None:
    with zipfile.ZipFile(folder / jar, "w") as archive:
        for package in packages:
            for file in sorted((folder / classes / package).rglob("*.class")):
                archive.write(file, file.relative_to(folder / classes))


def setUpModule() -> None:
    global folder
    folder = Path(tempfile.mkdtemp(prefix="import java "))
    unittest.addModuleCleanup(shutil.rmtree, folder)
    (folder / "scratch").mkdir()
    run("javac", "-parameters", "-d", "classes", *HERE.glob("java/**/*.java"))
    run("javac", "-d", "nameless", *HERE.glob("java/shop/**/*.java"))
    pack("api.jar", "classes", "shop", "names", "gaps")
    pack("absent.jar", "classes", "absent")
    pack("nameless.jar", "nameless", "shop")


def library_view(proto: str) -> list[list[str]]:
    """What the library makes of `proto`, once protoc has accepted it."""
    (folder / "api.proto").write_text(proto, encoding="utf-8")
    run(PROTOC, "-I.", f"-I{PUBLIC_PROTOS}", "--include_imports", "-oapi.set", "api.proto")
    printed = run(PRINT_MAPPING, stdin=(folder / "api.set").read_bytes())
    return [line.split() for line in printed.splitlines()]


def javap(*classes: str) -> list[tuple[str, str, str]]:
    """The modifiers and type, the name and the descriptor of each member."""
    text = run("javap", "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8", "-s", "-p",
               "-cp", "classes", *classes)
    return re.findall(r"^  (.*?) ([^ (]+)(?:\(.*)?;\n +descriptor: (\S+)", text, re.MULTILINE)


class ImportTest(unittest.TestCase):
    maxDiff = None

    def imported(self, *arguments: str, code: int = 0) -> str:
        done = tandem("import-java", *arguments)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stdout

    def assert_methods(self, view: list[list[str]], *interfaces: str) -> None:
        declared = {
            (name, descriptor[:descriptor.index(")") + 1])
            for head, name, descriptor in javap(*interfaces)
            if "static" not in head and name != "toString"}
        self.assertCountEqual([tuple(line[1:]) for line in view if line[0] == "method"], declared)

    def assert_fields(self, view: list[list[str]], name: str) -> None:
        self.assertEqual([tuple(line[2:]) for line in view if line[:2] == ["field", name]],
                         [member[1:] for member in javap(name)])

    def assert_constants(self, view: list[list[str]], name: str, constants: str) -> None:
        self.assertCountEqual([line[2] for line in view if line[:2] == ["constant", name]],
                              constants.split())

    def test_a_service_is_written_as_documented_and_means_what_javap_says(self) -> None:
        proto = self.imported("--jar", "api.jar", SHOP)
        self.assertEqual(proto, (HERE / "order_service.expected").read_text(encoding="utf-8"))
        view = library_view(proto)
        self.assert_methods(view, SHOP, "shop.Store")
        self.assert_fields(view, "shop.Scalars")
        self.assert_constants(view, "shop.State", "NEW PAID onHold")

    def test_options_change_the_proto_but_not_its_meaning_in_java(self) -> None:
        proto = self.imported(
            "--jar", "nameless.jar", "--package", "my.api", "--keep-null-collections", SHOP)
        for text in ["package my.api;", 'option java_package = "shop";', "LineList lines = 4;",
                     "IntArray arg1 = 2;", "StringSet value = 1;", "message StringToLongMap {"]:
            self.assertIn(text, proto)
        self.assertEqual(set(re.findall(r"(?:repeated \S+|map<.*?>) (\w+) =", proto)), {"values"})
        view = library_view(proto)
        self.assert_methods(view, SHOP, "shop.Store")
        self.assert_fields(view, "shop.Scalars")

    def test_awkward_names_keep_their_meaning_and_compile_as_cpp(self) -> None:
        view = library_view(self.imported("--jar", "api.jar", AWKWARD))
        package = AWKWARD.removesuffix("Awkward")
        self.assert_methods(view, AWKWARD, package + "Finder")
        self.assert_fields(view, package + "Words")
        self.assert_fields(view, package + "Names")
        self.assert_constants(view, package + "Exit", "SUCCESS UNSPECIFIED paid PAID A$B _1 A_B AB")
        run(PROTOC, "-I.", f"-I{PUBLIC_PROTOS}", "--cpp_out=.", "api.proto", "tandem/options.proto")
        run(*CXX, "-std=gnu++20", "-fsyntax-only", "-I.", "api.pb.cc")

    def test_a_nested_interface_is_found_by_its_source_name(self) -> None:
        proto = self.imported("--jar", "api.jar", AWKWARD + ".Nested")
        self.assertIn(f'java_interface) = "{AWKWARD}$Nested"', proto)

    def test_what_has_no_mapping_is_named_and_the_rest_is_written(self) -> None:
        done = tandem("import-java", "--jar", "api.jar", "gaps.Gaps")
        self.assertEqual(done.returncode, 3, done.stderr)
        missing = "absent.Absent is not in the jars"
        unknown = "is a JDK class that has no mapping"
        expected = [
            "the methods of absent.Absent$Parent: absent.Absent$Parent is not in the jars",
            f"method gaps.Gaps.lost(): {missing}",
            f"method gaps.Gaps.orphan(gaps.Orphan): gaps.Orphan cannot be loaded: {missing}",
            "method gaps.Gaps.plain(gaps.Plain): gaps.Plain is not Serializable",
            "method gaps.Gaps.upload(gaps.OnlyForUpload, java.io.InputStream): "
            f"java.io.InputStream {unknown}",
            "class gaps.Sketch as a gaps.Shape: gaps.Sketch is not Serializable",
            "field gaps.Base.id: a field of gaps.Holder hides it",
            f"field gaps.Holder.stream: java.io.InputStream {unknown}",
            "field gaps.Holder.byCircle: a proto map cannot have keys of gaps.Circle",
            f"field gaps.Holder.maybe: java.util.Optional {unknown}",
            "field gaps.Holder.states: "
            "java.util.EnumSet is a collection without a plain constructor",
            "field gaps.Holder.lonely: "
            "gaps.Lonely is abstract, and the jars have no subclass of it",
            "field gaps.Holder.failure: "
            "gaps.Failure extends java.lang.Throwable, which has no mapping",
            "field gaps.Holder.tree: gaps.Tree is a collection of itself",
            f"field gaps.Holder.absent: {missing}",
            "field gaps.Holder.boxes: absent.Absent$Box is not in the jars",
            "field gaps.Nest.deeper: gaps.Nest has type arguments more than 8 deep",
        ]
        self.assertEqual(re.findall("tandem import-java: left out (.*)", done.stderr), expected)
        self.assertEqual(re.findall("// Left out (.*)", done.stdout), expected)
        self.assertNotIn("message OnlyForUpload", done.stdout)
        view = library_view(done.stdout)
        self.assertEqual([line[1] for line in view if line[0] == "method"], ["hold"])
        self.assertEqual([line[2] for line in view if line[:2] == ["field", "gaps.Holder"]],
                         ["id", "nest", "kept"])

    def test_a_second_jar_supplies_missing_classes(self) -> None:
        proto = self.imported("--jar", "api.jar", "--jar", "absent.jar", "gaps.Gaps", code=3)
        self.assertNotIn("not in the jars", proto)
        self.assertEqual([line[1] for line in library_view(proto) if line[0] == "method"],
                         ["hold", "inherited", "lost", "orphan"])

    def test_paths_reach_java_as_they_are(self) -> None:
        jar, output = "@my $HOME 'größe' *.jar", folder / "out put.proto"
        shutil.copy(folder / "api.jar", folder / jar)
        output.write_text("old")
        output.chmod(0o640)
        (folder / "link.proto").symlink_to(output)
        done = tandem("import-java", "--jar", jar, "-o", "link.proto", SHOP, LC_ALL="C")
        self.assertEqual((done.returncode, done.stdout), (0, ""), done.stderr)
        self.assertEqual(output.read_bytes(), (HERE / "order_service.expected").read_bytes())
        self.assertEqual(output.stat().st_mode & 0o777, 0o640)

    def assert_fails(self, message: str, *arguments: str, **environment: str) -> None:
        output = folder / "kept.proto"
        output.write_text("edited")
        done = tandem("import-java", "-o", str(output), *arguments, **environment)
        self.assertEqual((done.returncode, done.stdout), (1, ""), done.stderr)
        self.assertIn(message, done.stderr)
        self.assertNotIn("\tat ", done.stderr)
        self.assertEqual(output.read_text(), "edited")

    def test_bad_input_is_named_and_leaves_the_output_alone(self) -> None:
        (folder / "text.jar").write_text("not a zip file")
        with zipfile.ZipFile(folder / "odd.jar", "w") as archive:
            code = (folder / "classes/shop/Store.class").read_bytes()
            archive.writestr("shop/Store.class", code[:6] + b"\x7f\x00" + code[8:])
            archive.writestr("shop/Cut.class", code[:20])
        for jar, name, message in [
            ("no such.jar", SHOP, 'the jar "no such.jar" does not exist'),
            ("text.jar", SHOP, '"text.jar" is not a jar'),
            ("classes", SHOP, '"classes" is a folder, not a jar'),
            ("api.jar", "shop.Nothing", "shop.Nothing is not in the jars\n"),
            ("api.jar", "OrderService", "did you mean shop.OrderService?"),
            ("api.jar", "shop.Order", "shop.Order is not an interface"),
            ("odd.jar", "shop.Store", "shop.Store needs a newer JDK"),
            ("odd.jar", "shop.Cut", "shop.Cut cannot be loaded"),
        ]:
            with self.subTest(message):
                self.assert_fails(message, "--jar", jar, name)

    def test_an_output_that_cannot_be_written_is_a_failure(self) -> None:
        done = tandem("import-java", "--jar", "api.jar", "-o", "classes", SHOP)
        self.assertEqual(done.returncode, 1)
        self.assertIn('cannot write "classes"', done.stderr)

    def test_a_missing_or_unfit_jdk_is_explained(self) -> None:
        arguments = ["--jar", "api.jar", SHOP]
        self.assert_fails("no `java` on PATH", *arguments, JAVA_HOME="", PATH=str(folder))
        self.assert_fails("JAVA_HOME does not name a JDK", *arguments, JAVA_HOME=str(folder))
        java = folder / "old jre/bin/java"
        java.parent.mkdir(parents=True)
        for script, message in [("exit 0", "version 11 or later"), ("kill -9 $$", "signal 9")]:
            java.write_text(f"#!/bin/sh\necho noise\n{script}\n")
            java.chmod(0o755)
            self.assert_fails(message, *arguments, JAVA_HOME=str(java.parents[1]))

    def test_wrong_usage_exits_with_2(self) -> None:
        cases: list[tuple[list[str], str]] = [
            ([], "import-java"),
            (["frobnicate"], "frobnicate"),
            (["import-java", SHOP], "--jar"),
            (["import-java", "--jar", "api.jar"], "interface"),
            (["import-java", "--jar", "api.jar", "--package", "a..b", SHOP], '"a..b"'),
        ]
        for arguments, message in cases:
            with self.subTest(arguments):
                done = tandem(*arguments)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(message, done.stderr)

    def test_help_and_version_need_no_jdk(self) -> None:
        self.assertRegex(run(TANDEM, "--version"), r"^tandem \d+\.\d+\.\d+\n$")
        self.assertIn("import-java", run(TANDEM, "--help"))
        done = tandem("import-java", "--help", JAVA_HOME=str(folder))
        self.assertEqual(done.returncode, 0)
        self.assertIn("Exit codes", done.stdout)

    def tearDown(self) -> None:
        self.assertEqual([*folder.glob("scratch/*"), *folder.glob(".tandem-*")], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
