#include "test/protocol/java/schema.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "google/protobuf/compiler/parser.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "spi/base/text.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace pb = google::protobuf;

std::string WithOptionsSpeltOut(std::string text) {
  for (size_t at = text.find('@'); at != std::string::npos; at = text.find('@', at)) {
    text.insert(text.find(' ', at), ")");
    text.replace(at, 1, "(tandem.java_");
  }
  return text;
}

}  // namespace

Java::Java(bool value) : write_([=](Body& body) { body.out.WriteBool(value); }) {}
Java::Java(int value) : write_([=](Body& body) { body.out.WriteInt(value); }) {}
Java::Java(double value) : write_([=](Body& body) { body.out.WriteDouble(value); }) {}
Java::Java(const std::string& text) : write_([=](Body& body) { body.out.WriteString(text); }) {}

Java Null() { return Raw("N"); }

Java Long(int64_t value) {
  return Java([=](Java::Body& body) { body.out.WriteLong(value); });
}

Java Date(int64_t millis) {
  return Java([=](Java::Body& body) { body.out.WriteDate(millis); });
}

Java Binary(const std::string& bytes) {
  return Java([=](Java::Body& body) { body.out.WriteBinary(bytes); });
}

Java List(const std::vector<Java>& elements, const std::string& type) {
  return Java([=](Java::Body& body) {
    body.out.BeginList(static_cast<int32_t>(elements.size()), type);
    for (const Java& element : elements) element.WriteTo(body);
  });
}

Java Map(const std::vector<std::pair<Java, Java>>& entries, const std::string& type) {
  return Java([=](Java::Body& body) {
    body.out.BeginMap(type);
    for (const auto& [key, value] : entries) {
      key.WriteTo(body);
      value.WriteTo(body);
    }
    body.out.End();
  });
}

Java Object(const std::string& name, const std::vector<std::pair<std::string, Java>>& fields) {
  return Java([=](Java::Body& body) {
    std::vector<std::string> names = {name};
    for (const auto& field : fields) names.push_back(field.first);
    const auto [known, is_new] = body.classes.try_emplace(names);
    if (is_new) {
      known->second =
          body.out.DefineClass(name, std::vector<std::string_view>(names.begin() + 1, names.end()));
    }
    body.out.BeginObject(known->second);
    for (const auto& field : fields) field.second.WriteTo(body);
  });
}

Java Enum(const std::string& name, const std::string& constant) {
  return Object(name, {{"name", constant}});
}

Java Time(const std::string& name, const std::vector<std::pair<std::string, Java>>& fields) {
  return Object("com.alibaba.com.caucho.hessian.io.java8." + name + "Handle", fields);
}

Java Reference(int index) {
  return Java([=](Java::Body& body) { body.out.WriteReference(index); });
}

Java Raw(const std::string& bytes) {
  return Java([=](Java::Body& body) { body.bytes += bytes; });
}

std::string BodyOf(const std::vector<Java>& values) {
  Java::Body body;
  for (const Java& value : values) value.WriteTo(body);
  return body.bytes;
}

Schema::Schema(const std::string& definitions, const std::string& syntax) {
  std::string text = Cat("syntax = '", syntax, "'; package shop; import 'tandem/options.proto';",
                         "import 'tandem/java_value.proto';");
  for (const char* name : {"duration", "empty", "struct", "timestamp", "wrappers"}) {
    text += Cat("import 'google/protobuf/", name, ".proto';");
  }
  text += WithOptionsSpeltOut(definitions);
  INFO(text);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  pb::io::Tokenizer tokens(&stream, nullptr);
  pb::FileDescriptorProto file;
  REQUIRE(pb::compiler::Parser().Parse(&tokens, &file));
  file.set_name("shop.proto");
  const pb::FileDescriptor* built = pool_.BuildFile(file);
  REQUIRE(built != nullptr);
  factory_.SetDelegateToGeneratedFactory(true);
  service_ = built->service(0);
  mapping_ = java::ServiceMapping::Of(*service_);
}

Schema Schema::Taking(const std::string& fields, const std::string& definitions,
                      const std::string& syntax) {
  return Schema(Cat("service Shop { rpc Take(Call) returns (google.protobuf.Empty); }",
                    "message Call { option @form = ARGUMENTS; ", fields, "}", definitions),
                syntax);
}

const java::MethodMapping& Schema::method(int index) const {
  if (!mapping_.ok()) FAIL(error());
  return (*mapping_)->method(index);
}

std::unique_ptr<pb::Message> Schema::Request(const std::string& text) const {
  std::unique_ptr<pb::Message> request(
      factory_.GetPrototype(service_->method(0)->input_type())->New());
  if (!text.empty()) REQUIRE(pb::TextFormat::ParseFromString(text, request.get()));
  return request;
}

absl::Status Schema::Read(const std::string& body, pb::Message& request, Spelling as) const {
  return ReadBody(body, method().parameters, request, as);
}

void Schema::CheckEcho(const std::vector<Java>& arguments, const std::string& change,
                       const std::vector<Java>& expected) const {
  const auto request = Request();
  REQUIRE_OK(Read(BodyOf(arguments), *request));
  request->MergeFrom(*Request(change));
  CHECK(absl::CHexEscape(Must(WriteBody(method().parameters, *request, Spelling::kHessian))) ==
        absl::CHexEscape(BodyOf(expected)));
}

std::string Schema::Read(const std::vector<Java>& arguments, Spelling as) const {
  const auto request = Request();
  const absl::Status read = Read(BodyOf(arguments), *request, as);
  if (!read.ok()) return "error: " + MessageOf(read);
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetHideUnknownFields(true);
  printer.SetUseUtf8StringEscaping(true);
  std::string text;
  (void)printer.PrintToString(*request, &text);
  if (text.ends_with(' ')) text.pop_back();
  std::ranges::replace(text, '"', '\'');
  return text;
}

std::string Schema::Write(const std::string& text, Spelling as) const {
  const absl::StatusOr<std::string> body = WriteBody(method().parameters, *Request(text), as);
  return body.ok() ? *body : "error: " + MessageOf(body);
}

void Schema::CheckBothWays(const std::string& text, const std::vector<Java>& arguments) const {
  INFO(text);
  CHECK(Read(arguments) == text);
  CHECK(absl::CHexEscape(Write(text)) == absl::CHexEscape(BodyOf(arguments)));
}

}  // namespace tandem::test
