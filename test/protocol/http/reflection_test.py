"""gRPC's Python client lists, describes and calls the samples, with none of their .proto files.

Usage: reflection_test.py VERSION PROTOC GRPC_PROTO_FOLDER GREETER_PROVIDER ORDERS_PROVIDER

Each version needs a process of its own, since both are generated as reflection_pb2.
"""

import contextlib
import importlib
import subprocess
import sys
import tempfile
import unittest
import urllib.parse
from collections.abc import Iterator
from typing import Any

VERSION, PROTOC, GRPC_PROTO, GREETER, ORDERS = sys.argv[1:]
HANG = 60
NOT_FOUND = 5

# Imported by name because they come without type hints.
grpc = importlib.import_module("grpc")
descriptor_pb2 = importlib.import_module("google.protobuf.descriptor_pb2")
descriptor_pool = importlib.import_module("google.protobuf.descriptor_pool")
message_factory = importlib.import_module("google.protobuf.message_factory")


def generate_reflection() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([PROTOC, f"--proto_path={GRPC_PROTO}/grpc/reflection/{VERSION}",
                        f"--python_out={folder}", "reflection.proto"], check=True)
        sys.path.insert(0, folder)
        return importlib.import_module("reflection_pb2")


reflection = generate_reflection()


@contextlib.contextmanager
def channel_to(program: str) -> Iterator[Any]:
    with subprocess.Popen([program, "tri://127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout is not None
            address = urllib.parse.urlsplit(run.stdout.readline().strip()).netloc
            with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
                yield channel
        finally:
            run.terminate()


def ask(channel: Any, *questions: dict[str, Any]) -> list[Any]:
    method = channel.stream_stream(
        f"/grpc.reflection.{VERSION}.ServerReflection/ServerReflectionInfo",
        reflection.ServerReflectionRequest.SerializeToString,
        reflection.ServerReflectionResponse.FromString)
    requests = [reflection.ServerReflectionRequest(**question) for question in questions]
    return list(method(iter(requests), timeout=HANG))


def services_of(channel: Any) -> list[str]:
    answer, = ask(channel, {"list_services": ""})
    return [service.name for service in answer.list_services_response.service]


def files_in(answer: Any) -> list[Any]:
    return [descriptor_pb2.FileDescriptorProto.FromString(file)
            for file in answer.file_descriptor_response.file_descriptor_proto]


def describe(channel: Any, service: str) -> Any:
    answer, = ask(channel, {"file_containing_symbol": service})
    files = {file.name: file for file in files_in(answer)}
    pool = descriptor_pool.DescriptorPool()

    def add(file: Any) -> None:
        for name in file.dependency:
            add(files[name])
        pool.Add(file)

    add(files_in(answer)[0])
    return pool.FindServiceByName(service)


class ReflectionTest(unittest.TestCase):
    def test_a_service_is_listed_described_and_called(self) -> None:
        with channel_to(GREETER) as channel:
            self.assertEqual(services_of(channel), ["demo.Greeter"])
            service = describe(channel, "demo.Greeter")
            method, = service.methods
            factory = message_factory.MessageFactory(service.file.pool)
            request = factory.GetPrototype(method.input_type)
            call = channel.unary_unary(f"/{service.full_name}/{method.name}",
                                       request.SerializeToString,
                                       factory.GetPrototype(method.output_type).FromString)
            self.assertEqual(call(request(name="Ada"), timeout=HANG).message, "Hello, Ada")

    def test_a_linked_file_that_no_service_needs_is_not_served(self) -> None:
        with channel_to(GREETER) as channel:
            answers = ask(channel,
                          {"file_by_filename": "tandem/options.proto"},
                          {"file_containing_symbol": "google.protobuf.FieldOptions"},
                          {"all_extension_numbers_of_type": "google.protobuf.FieldOptions"})
            self.assertEqual([each.error_response.error_code for each in answers], [NOT_FOUND] * 3)

    def test_imports_and_extensions_are_served(self) -> None:
        options = "google.protobuf.FieldOptions"
        with channel_to(ORDERS) as channel:
            name, = services_of(channel)
            self.assertIn("PlaceOrder", describe(channel, name).methods_by_name)
            imported, root, numbers, known, unknown = ask(
                channel,
                {"file_by_filename": "tandem/options.proto", "host": "here"},
                {"file_by_filename": "orders.proto"},
                {"all_extension_numbers_of_type": options},
                {"file_containing_extension":
                    {"containing_type": options, "extension_number": 50881}},
                {"file_containing_extension":
                    {"containing_type": options, "extension_number": 1000}})
        self.assertEqual(imported.valid_host, "here")
        self.assertIn("google/protobuf/descriptor.proto", [f.name for f in files_in(imported)])
        self.assertEqual(files_in(root)[0].name, "orders.proto")
        self.assertNotIn("tandem/options.proto", [file.name for file in files_in(root)])
        self.assertIn(50881, numbers.all_extension_numbers_response.extension_number)
        self.assertEqual(files_in(known)[0].name, "tandem/options.proto")
        self.assertEqual(unknown.error_response.error_code, NOT_FOUND)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
