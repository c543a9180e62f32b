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
    pack("api.jar", "classes", "shop", "names")
    for package in ["absent", "gaps", "kinds", "ledger", "mall"]:
        pack(f"{package}.jar", "classes", package)
    pack("libraries.jar", "classes", "com", "org")
    pack("nameless.jar", "nameless", "shop")


def compile_proto(proto: str) -> None:
    (folder / "api.proto").write_text(proto, encoding="utf-8")
    run(PROTOC, "-I.", f"-I{PUBLIC_PROTOS}", "--include_imports", "-oapi.set", "api.proto")


def compile_cpp(proto: str) -> None:
    compile_proto(proto)
    run(PROTOC, "-I.", f"-I{PUBLIC_PROTOS}", "--cpp_out=.", "api.proto", "tandem/options.proto",
        "tandem/java_value.proto")
    run(*CXX, "-std=gnu++20", "-fsyntax-only", "-I.", "api.pb.cc")


def replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        if old not in text:
            raise AssertionError(f"{old!r} is not in {text}")
        text = text.replace(old, new)
    return text


def body(proto: str, name: str) -> str:
    """The text of a message, an enum or a service."""
    found = re.search(rf"^(?:message|enum|service) {name} {{.*?^}}\n", proto, re.M | re.S)
    if found is None:
        raise AssertionError(f"{name} is not in {proto}")
    return found[0]


def library_view(proto: str) -> list[list[str]]:
    """What the library makes of `proto`, once protoc has accepted it."""
    compile_proto(proto)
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
                         [member[1:] for member in javap(name) if "static" not in member[0]])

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
                     "IntArray arg1 = 2;", "message StringToLongMap {"]:
            self.assertIn(text, proto)
        self.assertEqual(set(re.findall(r"(?:repeated \S+|map<.*?>) (\w+) =", proto)), {"values"})
        view = library_view(proto)
        self.assert_methods(view, SHOP, "shop.Store")
        self.assert_fields(view, "shop.Scalars")

    def test_awkward_names_keep_their_meaning_and_compile_as_cpp(self) -> None:
        proto = self.imported("--jar", "api.jar", AWKWARD)
        compile_cpp(proto)
        view = library_view(proto)
        package = AWKWARD.removesuffix("Awkward")
        self.assert_methods(view, AWKWARD, package + "Finder")
        self.assert_fields(view, package + "Words")
        self.assert_fields(view, package + "Names")
        self.assert_constants(view, package + "Exit", "SUCCESS UNSPECIFIED paid PAID A$B _1 A_B AB")

    def test_a_nested_interface_is_found_by_its_source_name(self) -> None:
        proto = self.imported("--jar", "api.jar", AWKWARD + ".Nested")
        self.assertIn(f'java_interface) = "{AWKWARD}$Nested"', proto)

    def test_every_kind_of_type_and_method_is_mapped(self) -> None:
        proto = self.imported("--jar", "kinds.jar", "kinds.Kinds")
        self.assertEqual(proto, (HERE / "kinds.expected").read_text(encoding="utf-8"))
        compile_cpp(proto)

    def test_the_library_reads_every_kind_as_javap_does(self) -> None:
        view = library_view((HERE / "kinds.expected").read_text(encoding="utf-8"))
        self.assertCountEqual([line[1] for line in view if line[0] == "method"],
                              ["adopt", "chat", "names", "ticks", "values", "watch"])
        self.assert_fields(view, "kinds.Values")
        self.assert_fields(view, "kinds.Unset")

    def test_the_jars_of_dubbo_and_guava_change_nothing(self) -> None:
        proto = self.imported("--jar", "kinds.jar", "--jar", "libraries.jar", "kinds.Kinds")
        self.assertEqual(proto, (HERE / "kinds.expected").read_text(encoding="utf-8"))

    def test_what_has_no_mapping_is_named_and_the_rest_is_written(self) -> None:
        done = tandem("import-java", "--jar", "gaps.jar", "gaps.Gaps")
        self.assertEqual(done.returncode, 3, done.stderr)
        expected = [
            "the methods of absent.Absent$Parent: absent.Absent$Parent is not in the jars",
            "method gaps.Gaps.filter(java.util.function.Predicate): "
            "java.util.function.Predicate is a callback parameter",
            "method gaps.Gaps.generated(): "
            "gaps.Generated is generated by protoc; use the .proto file that it came from",
            "method gaps.Gaps.subscribe(gaps.OnlyForSubscribe, gaps.Listener): "
            "gaps.Listener is a callback parameter",
        ]
        self.assertEqual(re.findall("tandem import-java: left out (.*)", done.stderr), expected)
        self.assertEqual(re.findall("// Left out (.*)", done.stdout), expected)
        self.assertEqual(re.findall("no message for a class: (.*)", done.stderr), [
            "absent.Absent is not in the jars", "absent.Absent$Box is not in the jars",
            "gaps.Orphan cannot be loaded: absent.Absent is not in the jars"])
        self.assertNotIn("message OnlyForSubscribe", done.stdout)
        self.assertEqual(
            re.findall(r"JavaValue (\w+)", body(done.stdout, "Holder")),
            ["stream", "lonely", "tree", "absent", "boxes"])
        self.assertIn('JavaValue deeper = 1 [(tandem.java_type) = "gaps.Nest"]', done.stdout)
        view = library_view(done.stdout)
        self.assertEqual([line[1] for line in view if line[0] == "method"],
                         ["hold", "lost", "orphan", "plain", "upload"])
        self.assert_fields(view, "gaps.Holder")

    def test_a_second_jar_supplies_missing_classes(self) -> None:
        proto = self.imported("--jar", "gaps.jar", "--jar", "absent.jar", "gaps.Gaps", code=3)
        self.assertNotIn("not in the jars", proto)
        self.assertIn("Absent absent =", proto)
        self.assertIn("inherited", [line[1] for line in library_view(proto) if line[0] == "method"])

    def test_a_package_stands_for_its_services_which_share_their_classes(self) -> None:
        done = tandem("import-java", "--jar", "mall.jar", "mall")
        self.assertEqual(re.findall(r"^service (\w+)", done.stdout, re.M), ["Carts", "Invoices"])
        self.assertEqual(re.findall(r"skipped mall\.(\w+)", done.stderr),
                         ["Listener", "Priced", "Repository"])
        self.assertEqual(re.findall(r"message (\w*(?:FindRequest|Item)) ", done.stdout),
                         ["CartsFindRequest", "InvoicesFindRequest", "Item"])
        self.assertEqual(
            self.imported("--jar", "mall.jar", "mall.billing", "mall.Carts", code=3), done.stdout)
        compile_cpp(done.stdout)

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
            ("api.jar", "shop.other", "the package shop.other has no public interface"),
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


class ImportAgainTest(unittest.TestCase):
    maxDiff = None
    first = ""

    @classmethod
    def setUpClass(cls) -> None:
        cls.first = tandem("import-java", "--jar", "ledger.jar", "ledger").stdout

    def next_version(self, changes: dict[str, str]) -> str:
        source = (HERE / "java/ledger/Ledger.java").read_text()
        (folder / "Ledger.java").write_text(replaced(source, changes))
        shutil.rmtree(folder / "next", ignore_errors=True)
        run("javac", "-parameters", "-d", "next", "Ledger.java")
        pack("next.jar", "next", "ledger")
        return "next.jar"

    def merged(self, proto: str, jar: str, name: str = "ledger", code: int = 0) -> tuple[str, str]:
        """The file and standard error. One more import must leave the file as it is."""
        path = folder / "again.proto"
        path.write_bytes(proto.encode())
        arguments = ["import-java", "--jar", jar, "-o", path.name, name]
        done = tandem(*arguments)
        self.assertEqual(done.returncode, code, done.stderr)
        result = path.read_bytes().decode()
        compile_proto(result)
        self.assertEqual(tandem(*arguments).returncode, code)
        self.assertEqual(path.read_bytes().decode(), result)
        return result, done.stderr

    def edited(self) -> str:
        declarations, record = self.first.split("// What Java had")
        return "// Our licence.\n" + replaced(declarations, {
            "  rpc Close(CloseRequest) returns (CloseResponse);\n": "",
            "rpc Find(FindRequest) returns (FindResponse);":
                "rpc Get(FindRequest) returns (FindResponse) {"
                ' option (tandem.java_method) = "find"; }',
            body(declarations, "Correction"): "",
            "BoxOfEntry": "Found",
            "optional string memo = 2;":
                'string note = 2 [(tandem.java_field) = "memo"];  // größe }',
            "int32 amount = 3;": 'sint64 amount = 3 [(tandem.java_type) = "int"];',
            "  optional string author = 6;\n": "",
        }) + "// What Java had" + record

    def grown(self) -> str:
        return self.next_version({
            "  void close();": "  void close();\n  Object audit(List<Entry> all, Box<Long> n);",
            "find(long id)": "find(long id) throws Missing",
            "  long id;": "  java.util.Date booked;\n  long id;",
            "  T content;": "  T content;\n  int size;",
            "  OPEN,": "  DRAFT,\n  OPEN,",
            "copies = 1": "copies = 2",
            "interface Source {}": "interface Source {}\nclass Atm implements Source {}\n"
                                   "class Refund extends Entry {}\n"
                                   "class Missing extends Exception { long id; }",
        })

    def test_edits_stay_byte_for_byte_while_java_is_the_same(self) -> None:
        self.assertEqual(self.merged(self.edited(), "ledger.jar"), (self.edited(), ""))

    def test_what_is_new_gets_fresh_numbers_and_edits_stay(self) -> None:
        proto, _ = self.merged(self.edited(), self.grown())
        self.assertEqual(body(proto, "Entry"), replaced(body(self.edited(), "Entry"), {
            '"1"];\n': '"2"];\n'
                       '  google.protobuf.Timestamp booked = 7 [(tandem.java_type) = "Date"];\n'}))
        self.assertEqual(re.findall(r"STATUS_(\w+) = (\d) .* = (\d)", proto), [
            ("OPEN", "1", "1"), ("VOID", "2", "2"), ("SETTLED", "3", "3"), ("DRAFT", "4", "0")])
        self.assertEqual(re.findall(r"rpc (\w+)", proto), ["Get", "Post", "Title", "Audit"])
        self.assertIn('java_throws) = "ledger.Missing"', body(proto, "Ledger"))
        self.assertIn("    Atm atm = 2;\n  }", body(proto, "AnySource"))
        self.assertIn("EntryList all = 1;\n  BoxOfLong n = 2;", body(proto, "AuditRequest"))
        for name in ["Found", "BoxOfString", "BoxOfLong"]:
            self.assertIn("int32 size = 2;", body(proto, name))
        for name in ["Refund", "Missing"]:
            self.assertIn("java_superclass", body(proto, name))
        self.assertNotIn("message Correction", proto)
        self.assertNotIn("message BoxOfEntry", proto)

    def test_line_ends_a_byte_order_mark_and_layout_do_not_matter(self) -> None:
        jar = self.grown()
        expected, _ = self.merged(self.first, jar)
        windows, _ = self.merged("\ufeff" + self.first.replace("\n", "\r\n"), jar)
        self.assertEqual(windows, "\ufeff" + expected.replace("\n", "\r\n"))

        start, end = self.first.index("syntax"), self.first.index("// What Java had")
        one_line = " ".join(self.first[start:end].replace('"', "'").split())
        rewrapped = "".join(f"\n//\t{word}" for word in self.first[end:].replace("//", "").split())
        packed, _ = self.merged(self.first[:start] + one_line + rewrapped, jar)
        self.assertEqual(packed.replace("'", '"').replace("//", "").split(),
                         expected.replace("//", "").split())

    def in_edition(self, edition: str, heading: str) -> str:
        """The first file with the same meaning. Its fields say what `heading` does not."""
        label, presence = ("optional ", "EXPLICIT") if "IMPLICIT" in heading else ("", "IMPLICIT")
        proto = re.sub(
            rf"(?m)^(  {label}(?:bool|double|int32|int64|string) \w+ = \d+)(?: \[(.*)\])?;",
            lambda m: f"{m[1]} [{m[2] + ', ' if m[2] else ''}"
                      f"features.field_presence = {presence}];", self.first)
        return replaced(proto, {'syntax = "proto3"': f'edition = "{edition}"', "  optional ": "  ",
                                "option java_package": f"{heading}\noption java_package"})

    def test_a_file_in_an_edition_gains_what_one_in_proto3_does(self) -> None:
        jar = self.grown()
        reserved = 'message Entry {\n  reserved 9;\n  reserved "booked";'
        proto3, notes = self.merged(replaced(self.first, {"message Entry {": reserved}), jar)
        version = run(PROTOC, "--version").split()[1]
        for edition, since, heading, changes in [
            ("2023", 27, "option features.field_presence = IMPLICIT;",
             {"reserved 9": "extensions 9"}),
            ("2024", 32, 'import option "google/protobuf/cpp_features.proto";\n'
                         "option features.(pb.cpp).string_type = STRING;",
             {"message Entry": "export message Entry", "enum Status": "local enum Status"}),
        ]:
            with self.subTest(edition):
                path = folder / "edition.proto"
                path.write_text(replaced(self.in_edition(edition, heading), {
                    "message Entry {": reserved.replace('"', ""), **changes}))
                done = tandem("import-java", "--jar", jar, "-o", path.name, "ledger")
                self.assertEqual((done.returncode, done.stderr.replace("edition.", "again.")),
                                 (0, notes))
                proto = path.read_text()
                self.assertNotIn("optional", proto)
                self.assertEqual("STYLE_LEGACY" in proto, edition == "2024")  # for booked_2
                if int(version.split(".")[0]) >= since:
                    self.assertCountEqual(library_view(proto), library_view(proto3))
                else:
                    self.assertRaisesRegex(AssertionError, "top-level statement|[Ee]dition",
                                           compile_proto, proto)

    def test_reserved_numbers_and_names_are_not_used(self) -> None:
        reserved = 'message Entry {\n  reserved 9, 20 to 18999, 30000 to max;\n  reserved "booked";'
        proto, _ = self.merged(replaced(self.first, {"message Entry {": reserved}), self.grown())
        self.assertIn('booked_2 = 20000 [(tandem.java_field) = "booked"', body(proto, "Entry"))

    def test_what_java_removed_is_reported_and_stays(self) -> None:
        proto, errors = self.merged(self.first, self.next_version({
            "  String memo;\n": "", "  VOID,\n": "", "void close()": "void close(int year)",
            "class Correction extends Entry {}": ""}))
        self.assertCountEqual(re.findall(r"(\S+) is not in Java any more", errors),
                              ["Entry.memo", "Status.STATUS_VOID", "Ledger.Close", "Correction"])
        self.assertEqual(body(proto, "Entry"), body(self.first, "Entry"))
        self.assertIn("STATUS_VOID = 2;\n  STATUS_SETTLED = 3 [(tandem.java_ordinal) = 1];", proto)
        self.assertIn("rpc CloseByInt(", proto)

    def test_what_java_retyped_is_reported_until_it_is_changed_or_deleted(self) -> None:
        jar = self.next_version({
            "  long id;": "  String id;", "int amount": "long amount",
            "Box<String> title": "Box<Long> title", "class Correction extends Entry {}": ""})
        proto, errors = self.merged(
            replaced(self.first, {body(self.first, "Correction"): ""}), jar, code=3)
        self.assertCountEqual(re.findall(r"(\S+) does not match its Java type", errors),
                              ["Entry.id", "Entry.amount", "Ledger.Title"])
        self.assertEqual(body(proto, "Entry"), body(self.first, "Entry"))

        proto, _ = self.merged(replaced(proto, {
            "int32 amount": "int64 amount",
            "message Entry {\n  int64 id = 1;": "message Entry {",
            "  rpc Title(TitleRequest) returns (TitleResponse);\n": ""}), jar)
        self.assertIn("optional string id = 7;", body(proto, "Entry"))
        self.assertIn("BoxOfLong value = 1;", body(proto, "LedgerTitleResponse"))

    def test_a_second_interface_shares_the_classes_of_the_first(self) -> None:
        invoices, _ = self.merged("", "mall.jar", "mall.billing.Invoices")
        both, _ = self.merged(invoices, "mall.jar", "mall.Carts", code=3)
        self.assertTrue(both.startswith(invoices[:invoices.index("// What Java had")]))
        self.assertIn("rpc Find(CartsFindRequest)", body(both, "Carts"))
        self.assertIn("  Item value = 1;", body(both, "CartsFindResponse"))
        self.assertEqual(self.merged(both, "mall.jar", "mall", code=3)[0], both)
        dropped = replaced(both, {body(both, "Carts"): ""})
        self.assertEqual(self.merged(dropped, "mall.jar", "mall", code=3)[0], dropped)

    def test_a_file_of_format_1_keeps_every_declaration(self) -> None:
        old = replaced((HERE / "order_service.format1").read_text(), {
            "  float ratio = 4;\n": "",
            "    ListResultOfOrder list_result = 2;\n": "",
            "  optional string total_price = 5 [(tandem.java_type) = \"BigDecimal\"];\n":
                "  // Left out field shop.Order.totalPrice: it has no mapping\n"})
        proto, errors = self.merged(old, "api.jar", SHOP)
        self.assertEqual(re.findall("tandem import-java: (.*)", errors), [
            "Scalars lacks ratio, which is taken as dropped", "added Order.total_price",
            "added AnyResultOfOrderList.list_result", "added Refused"])
        self.assertTrue(proto.startswith("// tandem import-java, format 2\n"))
        self.assertNotIn("Left out", proto)
        self.assertNotIn("JavaValue", proto)
        lines = iter(re.sub(r"( \[|, )\(tandem.java_ordinal.*", "", proto).splitlines())
        for line in old.splitlines()[2:]:
            if "Left out" not in line:
                self.assertTrue(any(new.rstrip("];") == line.rstrip("];") for new in lines), line)
        self.assertIn("STATE_PAID = 2 [(tandem.java_ordinal) = 1];", proto)

    def test_a_file_that_cannot_be_read_is_left_alone(self) -> None:
        path = folder / "broken.proto"
        for content, message in [
            (self.first.replace("id = 1;", "id = 1").encode(), r'line \d+: expected ";", not "}"'),
            (self.first[:self.first.index("rpc Post")].encode(), "not the end of the file"),
            ((self.first + "/*").encode(), "a comment is not closed"),
            (self.first.replace("proto3", "proto2").encode(), "not proto3"),
            (self.first.replace('syntax = "proto3"', 'edition = "2099"').encode(), "2099.* newer"),
            (self.in_edition("2023", "option features = { field_presence: IMPLICIT };").encode(),
             "features.NAME = VALUE"),
            (self.first.replace("format 2", "format 3").encode(), "needs a newer tandem"),
            (self.first.removesuffix("// }\n").encode(), "record .* is damaged"),
            (self.first.encode("utf-16"), "UTF-16"),
        ]:
            with self.subTest(message):
                path.write_bytes(content)
                done = tandem("import-java", "--jar", "ledger.jar", "-o", path.name, "ledger")
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, f'cannot add to "broken.proto": .*{message}')
                self.assertEqual(path.read_bytes(), content)

    def test_a_file_from_elsewhere_is_replaced(self) -> None:
        self.assertEqual(self.merged("message Mine {", "ledger.jar")[0], self.first)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
