#include "protocol/java/exceptions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "protocol/java/seal.h"
#include "protocol/java/untyped.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/java_value.h"

namespace tandem {
namespace {

constexpr std::string_view kPlainClass = "java.lang.RuntimeException";
constexpr std::string_view kMessageField = "detailMessage";

// The JDK's unchecked exceptions that services throw, with a space on either side.
constexpr const char* kUsualUnchecked =
    " java.lang.ArithmeticException java.lang.ArrayIndexOutOfBoundsException"
    " java.lang.ClassCastException java.lang.IllegalArgumentException"
    " java.lang.IllegalStateException java.lang.IndexOutOfBoundsException"
    " java.lang.NullPointerException java.lang.NumberFormatException java.lang.RuntimeException"
    " java.lang.SecurityException java.lang.StringIndexOutOfBoundsException"
    " java.lang.UnsupportedOperationException java.util.ConcurrentModificationException"
    " java.util.NoSuchElementException ";

// The payload is each class and its message, escaped, on a line each.
constexpr const char* kChainPayload = "tandem/java-exceptions";

absl::Status With(const java::Thrown& thrown, absl::Status error) {
  std::string lines;
  for (const JavaException& exception : thrown.chain) {
    lines += Cat(absl::Utf8SafeCEscape(exception.class_name), "\n",
                 absl::Utf8SafeCEscape(exception.message), "\n");
  }
  error.SetPayload(kChainPayload, absl::Cord(lines));
  error.ErasePayload(AbslView(java::kThrowablePayload));
  if (thrown.whole.has_object_value()) {
    const std::string sealed = java::Seal(thrown.whole);
    error.SetPayload(AbslView(java::kThrowablePayload), absl::Cord(sealed));
  }
  return error;
}

bool IsThrowable(const JavaValue& value) {
  return std::ranges::any_of(value.object_value().fields(), [](const JavaValue::Field& field) {
    return field.name() == kMessageField || field.name() == "stackTrace";
  });
}

// Wrappers such as InvocationTargetException keep theirs in a field of their own. Java marks "no
// cause" with a reference to the exception itself.
const JavaValue* CauseOf(const JavaValue& exception) {
  if (const JavaValue& cause = JavaMember(exception, "cause"); cause.has_object_value()) {
    return &cause;
  }
  for (const JavaValue::Field& field : exception.object_value().fields()) {
    if (IsThrowable(field.value())) return &field.value();
  }
  return nullptr;
}

// A class that overrides getMessage() keeps its text in a field such as `msg` or `errorMessage`.
std::string MessageOf(const JavaValue& exception) {
  const JavaValue& usual = JavaMember(exception, kMessageField);
  if (usual.has_string_value()) return usual.string_value();
  for (const char* word : {"message", "msg", "desc", "reason"}) {
    for (const JavaValue::Field& field : exception.object_value().fields()) {
      if (field.value().has_string_value() &&
          absl::StrContains(absl::AsciiStrToLower(field.name()), word)) {
        return field.value().string_value();
      }
    }
  }
  return "";
}

// A generic call's exception is wrapped in one that names the real class.
JavaException Summary(const JavaValue& exception) {
  const JavaValue& real_class = JavaMember(exception, "exceptionClass");
  if (real_class.has_string_value() &&
      absl::EndsWith(exception.class_name(), ".dubbo.rpc.service.GenericException")) {
    return {real_class.string_value(), JavaMember(exception, "exceptionMessage").string_value()};
  }
  return {exception.class_name(), MessageOf(exception)};
}

java::Thrown ThrownOf(JavaValue whole) {
  java::Thrown thrown{{}, std::move(whole)};
  for (const JavaValue* next = &thrown.whole;
       next != nullptr && thrown.chain.size() < java::kMaxExceptionChain; next = CauseOf(*next)) {
    thrown.chain.push_back(Summary(*next));
  }
  return thrown;
}

void AddField(JavaValue& object, std::string_view name, JavaValue value) {
  JavaValue::Field& field = *object.mutable_object_value()->add_fields();
  field.set_name(std::string(name));
  *field.mutable_value() = std::move(value);
}

JavaValue MakeThrowable(const JavaException& exception) {
  JavaValue throwable;
  throwable.set_class_name(exception.class_name);
  java::SetExceptionText(throwable, exception.message);
  return throwable;
}

bool CallerHas(std::string_view class_name, const java::MethodMapping& method) {
  return std::ranges::count(method.exceptions, class_name) > 0 ||
         method.result.classes->Has(class_name);
}

// As Java's own filter, which passes on the JDK's exceptions. A checked one needs a `throws`.
bool MayThrow(const java::Thrown& thrown, const java::MethodMapping* method) {
  const std::string& class_name = thrown.chain.front().class_name;
  return absl::StrContains(kUsualUnchecked, Cat(" ", class_name, " ")) ||
         (method != nullptr && CallerHas(class_name, *method)) ||
         (method != nullptr && !method->exceptions.empty() && thrown.whole.has_object_value() &&
          class_name.starts_with("java."));
}

// A cause of a class that the caller may lack becomes a plain one, with its class in its text.
void MaskCauses(JavaValue& exception, const java::MethodMapping* method) {
  for (JavaValue::Field& field : *exception.mutable_object_value()->mutable_fields()) {
    JavaValue& cause = *field.mutable_value();
    if (field.name() != "cause" || !cause.has_object_value()) continue;
    const std::string& name = cause.class_name();
    if (!name.starts_with("java.") && (method == nullptr || !CallerHas(name, *method))) {
      JavaValue plain =
          MakeThrowable({std::string(kPlainClass), Cat(name, ": ", MessageOf(cause))});
      for (const char* kept : {"stackTrace", "cause"}) {
        const JavaValue& part = JavaMember(cause, kept);
        if (part.has_list_value() || part.has_object_value()) AddField(plain, kept, part);
      }
      cause = std::move(plain);
    }
    MaskCauses(cause, method);
  }
}

}  // namespace

std::vector<JavaException> JavaExceptionsOf(const absl::Status& status) {
  const std::vector<std::string> lines =
      absl::StrSplit(std::string(status.GetPayload(kChainPayload).value_or(absl::Cord())), '\n');
  std::vector<JavaException> chain(lines.size() / 2);
  for (size_t i = 0; i < chain.size(); ++i) {
    absl::CUnescape(lines[2 * i], &chain[i].class_name);
    absl::CUnescape(lines[(2 * i) + 1], &chain[i].message);
  }
  return chain;
}

JavaValue JavaThrowableOf(const absl::Status& status) {
  JavaValue throwable;
  const auto payload = status.GetPayload(AbslView(java::kThrowablePayload));
  return payload && java::Unseal(std::string(*payload), throwable) ? throwable : JavaValue();
}

bool CatchJava(const absl::Status& status, google::protobuf::Message& exception) {
  const auto signature = java::ServiceMapping::Of(*exception.GetDescriptor());
  const JavaValue whole = JavaThrowableOf(status);
  if (!signature.ok() || !whole.has_object_value()) return false;
  for (const JavaValue* next = &whole; next != nullptr; next = CauseOf(*next)) {
    if ((*signature)->classes->Extends(next->class_name(), (*signature)->erased(0))) {
      return FromJavaValue(*next, exception).ok();
    }
  }
  return false;
}

absl::Status AsJavaException(absl::Status error, std::string_view class_name) {
  const java::Thrown thrown{{{std::string(class_name), std::string(error.message())}}};
  return With(thrown, std::move(error));
}

absl::Status AsJavaException(absl::Status error, const google::protobuf::Message& exception) {
  if (error.ok()) return error;
  absl::StatusOr<JavaValue> whole = ToJavaValue(exception);
  if (whole.ok() && (!whole->has_object_value() || whole->class_name().empty())) {
    whole = absl::InvalidArgumentError("it is no object of a class");
  }
  if (!whole.ok()) {
    return absl::InternalError(Cat("cannot throw an exception for ",
                                   Quote(StdView(error.message())), ": ",
                                   whole.status().message()));
  }
  if (!IsThrowable(*whole) && !error.message().empty()) {
    java::SetExceptionText(*whole, StdView(error.message()));
  }
  return With(ThrownOf(*std::move(whole)), std::move(error));
}

namespace java {

absl::StatusOr<Thrown> Thrown::Read(ItemReader& items, const MethodMapping* method) {
  Graph& graph = items.graph();
  const Value throwable = items.Read();
  if (throwable.kind != Kind::kObject) graph.Unexpected("an exception", throwable);
  const auto is_plain = [&](std::string_view name) {
    return method != nullptr && method->result.classes->Has(name);
  };
  JavaValue whole;
  TANDEM_RETURN_IF_ERROR(
      EncodeUntyped(whole, [&](Encoder& out) { Replay(throwable, graph, out, is_plain); }));
  return ThrownOf(std::move(whole));
}

absl::StatusOr<Thrown> Thrown::Read(ObjectReader& reader, const MethodMapping* method) {
  if (ItemReader* const items = reader.AsJava()) return Read(*items, method);
  TANDEM_ASSIGN_OR_RETURN(std::vector<JavaException> chain, reader.ReadException());
  return Thrown{std::move(chain)};
}

absl::Status Thrown::ToStatus(std::optional<absl::StatusCode> code) const {
  if (code && chain.size() == 1) {
    const absl::Status error(*code, chain.front().message);
    return chain.front().class_name == kPlainClass ? error : With(*this, error);
  }
  std::string text;
  for (const JavaException& exception : chain) {
    text += Cat(text.empty() ? "" : "; caused by ", exception.class_name,
                exception.message.empty() ? "" : ": ", exception.message);
  }
  return With(*this, absl::Status(code.value_or(absl::StatusCode::kUnknown), text));
}

Thrown ToThrown(const absl::Status& error, const MethodMapping* method) {
  Thrown thrown{JavaExceptionsOf(error), JavaThrowableOf(error)};
  if (thrown.chain.empty() || !MayThrow(thrown, method)) {
    thrown = {{{std::string(kPlainClass), std::string(error.message())}}};
  }
  if (thrown.whole.class_name() != thrown.chain.front().class_name) {
    thrown.whole = MakeThrowable(thrown.chain.front());
  }
  MaskCauses(thrown.whole, method);
  return thrown;
}

std::optional<absl::StatusCode> ErrorCode(int number) {
  if (number < 1 || number > static_cast<int>(absl::StatusCode::kUnauthenticated))
    return std::nullopt;
  return static_cast<absl::StatusCode>(number);
}

std::optional<absl::StatusCode> ParseErrorCode(std::string_view text) {
  int number = 0;
  return absl::SimpleAtoi(AbslView(text), &number) ? ErrorCode(number) : std::nullopt;
}

void SetExceptionText(JavaValue& exception, std::string_view text) {
  AddField(exception, kMessageField, MakeJava(text));
}

void WriteException(const JavaException& exception, ItemWriter& items) {
  items.Write([&](Encoder& out) { WriteUntyped(MakeThrowable(exception), out); }).IgnoreError();
}

}  // namespace java
}  // namespace tandem
