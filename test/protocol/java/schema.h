#pragma once

// Java's values as it would send them, and .proto files that a test spells out where it uses them.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/dynamic_message.h"
#include "protocol/hessian/writer.h"
#include "protocol/java/mapping.h"
#include "test/protocol/java/bodies.h"

namespace tandem::test {

// One Java value. A bool, an int, a double and text convert to one.
class Java {
 public:
  struct Body {
    std::string bytes;
    hessian::Writer out{bytes};
    std::map<std::vector<std::string>, int32_t> classes;  // by name and fields
  };

  explicit Java(std::function<void(Body&)> write) : write_(std::move(write)) {}
  // NOLINTBEGIN(google-explicit-constructor): literals stand for Java's.
  Java(bool value);
  Java(int value);
  Java(double value);
  Java(const char* text) : Java(std::string(text)) {}
  Java(const std::string& text);
  // NOLINTEND(google-explicit-constructor)

  void WriteTo(Body& body) const { write_(body); }

 private:
  std::function<void(Body&)> write_;
};

Java Null();
Java Long(int64_t value);
Java Date(int64_t millis);
Java Binary(const std::string& bytes);
Java List(const std::vector<Java>& elements, const std::string& type = "");
Java Map(const std::vector<std::pair<Java, Java>>& entries, const std::string& type = "");
Java Object(const std::string& name, const std::vector<std::pair<std::string, Java>>& fields);
Java Enum(const std::string& name, const std::string& constant);
// An object of java.time, such as "LocalDate".
Java Time(const std::string& name, const std::vector<std::pair<std::string, Java>>& fields);
// To the list, map or object that began after `index` others.
Java Reference(int index);
Java Raw(const std::string& bytes);

std::string BodyOf(const std::vector<Java>& values);

// A .proto file of the package `shop`, mapped by its first service. In its text `@x` is short for
// `(tandem.java_x)`. Threads: the test's.
class Schema {
 public:
  explicit Schema(const std::string& definitions, const std::string& syntax = "proto3");

  // A method whose parameters are `fields`, of the message `Call`.
  static Schema Taking(const std::string& fields, const std::string& definitions = "",
                       const std::string& syntax = "proto3");

  // Why it cannot be mapped.
  std::string error() const { return std::string(mapping_.status().message()); }
  const java::MethodMapping& method(int index = 0) const;

  // The rest is for the first method's request, which is given in protobuf's text format.
  std::unique_ptr<google::protobuf::Message> Request(const std::string& text = "") const;
  absl::Status Read(const std::string& body, google::protobuf::Message& request,
                    Spelling as = Spelling::kHessian) const;
  // The request's fields as one line of text, or "error: " and the message.
  std::string Read(const std::vector<Java>& arguments, Spelling as = Spelling::kHessian) const;
  // Checks what Java gets back, after `change` has been merged into the request.
  void CheckEcho(const std::vector<Java>& arguments) const { CheckEcho(arguments, "", arguments); }
  void CheckEcho(const std::vector<Java>& arguments, const std::string& change,
                 const std::vector<Java>& expected) const;
  // The body, or "error: " and the message.
  std::string Write(const std::string& text, Spelling as = Spelling::kHessian) const;
  // Checks that each is what the other becomes.
  void CheckBothWays(const std::string& text, const std::vector<Java>& arguments) const;

 private:
  google::protobuf::DescriptorPool pool_{google::protobuf::DescriptorPool::generated_pool()};
  mutable google::protobuf::DynamicMessageFactory factory_;
  const google::protobuf::ServiceDescriptor* service_ = nullptr;
  absl::StatusOr<std::shared_ptr<const java::ServiceMapping>> mapping_;
};

}  // namespace tandem::test
