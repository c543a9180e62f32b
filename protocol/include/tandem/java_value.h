#pragma once

// Java's values where a message's fields do not say it all: under Object, as a subclass, as null.
// Threads: any.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "tandem/attachments.h"
#include "tandem/java_value.pb.h"

namespace tandem {

// A Boolean, an Integer, a Long, a Double or a String.
JavaValue MakeJava(bool value);
JavaValue MakeJava(int32_t value);
JavaValue MakeJava(int64_t value);
JavaValue MakeJava(double value);
JavaValue MakeJava(std::string_view text);
inline JavaValue MakeJava(const char* text) { return MakeJava(std::string_view(text)); }
// One of the JDK's value classes: MakeJava("19.90", "java.math.BigDecimal").
JavaValue MakeJava(std::string_view text, std::string_view class_name);
JavaValue MakeJavaList(std::initializer_list<JavaValue> values);
JavaValue MakeJavaMap(std::initializer_list<std::pair<std::string_view, JavaValue>> entries);

// An object's field, or a map's value for a key that is text. Java's null if there is none, so
// calls can be chained.
const JavaValue& JavaMember(const JavaValue& value, std::string_view name);
// Of a Byte, a Short, an Integer or a Long.
std::optional<int64_t> JavaInteger(const JavaValue& value);

// As a generic call has it, with each object's class under "class".
absl::StatusOr<std::string> JavaToJson(const JavaValue& value);
absl::StatusOr<JavaValue> JavaFromJson(std::string_view json);

// The value that an imported message stands for.
absl::StatusOr<JavaValue> ToJavaValue(const google::protobuf::Message& message);
// The reverse. It takes an object of any class, or a map, as a generic call does.
absl::Status FromJavaValue(const JavaValue& value, google::protobuf::Message& message);

template <class Message>
absl::StatusOr<Message> FromJavaValue(const JavaValue& value) {
  Message message;
  if (absl::Status read = FromJavaValue(value, message); !read.ok()) return read;
  return message;
}

// The class of the object that `message` holds, which may be a subclass of the message's own.
std::string JavaClassOf(const google::protobuf::Message& message);

// Java's cast, up or down: the same object as another class's message, with no field lost. It fails
// unless the object is an instance of that class.
absl::Status JavaCast(const google::protobuf::Message& from, google::protobuf::Message& to);

template <class Message>
absl::StatusOr<Message> JavaCast(const google::protobuf::Message& from) {
  Message message;
  if (absl::Status cast = JavaCast(from, message); !cast.ok()) return cast;
  return message;
}

// Whether Java's null stands behind a field that looks empty, or behind one of its elements. A
// field is given by its number, such as Basket::kTagsFieldNumber.
bool IsJavaNull(const google::protobuf::Message& message, int field);
bool IsJavaNull(const google::protobuf::Message& message, int field, int index);
bool IsJavaNull(const google::protobuf::Message& message, int field, std::string_view key);
// Clears the field, and has Java get null for it in place of an empty collection or a default.
void SetJavaNull(google::protobuf::Message& message, int field);

// An attachment that holds an object. Attachments::Get() gives its JSON.
std::optional<JavaValue> GetJavaAttachment(const Attachments& attachments, std::string_view key);
void SetJavaAttachment(Attachments& attachments, std::string_view key, const JavaValue& value);

}  // namespace tandem
