#include "protocol/triple/wrapper.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "google/protobuf/io/coded_stream.h"
#include "protocol/java/hessian_codec.h"
#include "protocol/java/jsonb.h"
#include "protocol/java/type_name.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::triple {
namespace {

using google::protobuf::FieldDescriptor;

// The tags of fields 1 to 3, in a request's wrapper and in a reply's.
enum Tag : uint8_t { kSerialization = 0x0A, kValue = 0x12, kClassName = 0x1A };

// Dubbo's own, and those of its extensions.
constexpr std::string_view kSerializations[] = {
    "hessian4",   "hessian2", "fastjson2", "fastjson",  "java", "compactedjava",
    "nativejava", "kryo",     "kryo2",     "fst",       "fury", "gson",
    "jackson",    "msgpack",  "avro",      "protostuff"};
constexpr std::string_view kPrimitives[] = {"boolean", "byte",  "char",   "short", "int",
                                            "long",    "float", "double", "void"};

bool IsClassName(std::string_view name) {
  if (name.starts_with('[') || std::ranges::count(kPrimitives, name) > 0) return true;
  const std::string_view simple = name.substr(name.rfind('.') + 1);
  return simple.size() < name.size() && !simple.empty() && absl::ascii_isupper(simple.front());
}

std::optional<std::string_view> TakeField(std::string_view& bytes) {
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()) + 1,
                                               static_cast<int>(bytes.size() - 1));
  uint32_t size = 0;
  if (!input.ReadVarint32(&size)) return std::nullopt;
  const std::string_view rest = bytes.substr(1 + input.CurrentPosition());
  if (size > rest.size()) return std::nullopt;
  bytes = rest.substr(size);
  return rest.substr(0, size);
}

bool IsDeclaredLikeWrapper(const google::protobuf::Descriptor& type) {
  const FieldDescriptor* const values = type.FindFieldByNumber(2);
  const FieldDescriptor* const classes = type.FindFieldByNumber(3);
  return type.field_count() == 3 && values != nullptr && classes != nullptr &&
         values->type() == FieldDescriptor::TYPE_BYTES &&
         classes->type() == FieldDescriptor::TYPE_STRING &&
         values->is_repeated() == classes->is_repeated();
}

// Triple's names for the two that we have. It also takes "hessian2".
constexpr std::string_view kHessian = "hessian4";
constexpr std::string_view kFastjson2 = "fastjson2";

class WrapperWriter final : public java::ItemWriter {
 public:
  explicit WrapperWriter(builtin::Wrapper& wrapper) : wrapper_(wrapper) {}

  absl::Status Write(absl::FunctionRef<void(java::Encoder&)> write) override {
    std::string& bytes = *wrapper_.add_values();
    if (wrapper_.serialization() == kFastjson2) return java::EncodeJsonb(bytes, write);
    hessian::Writer out(bytes);
    return java::HessianEncoder(out).Write(write);
  }

 private:
  builtin::Wrapper& wrapper_;
};

std::vector<std::string> RequestTypes(const MethodCodec& codec, CallForm form) {
  if (form == CallForm::kGenericJson) {
    return {"java.lang.String", "[Ljava.lang.String;", "[Ljava.lang.Object;"};
  }
  std::vector<std::string> types;
  const java::Signature& parameters = codec.java()->parameters;
  for (size_t i = 0; i < parameters.size(); ++i) {
    types.push_back(java::BinaryName(parameters.erased(i)));
  }
  if (codec.method().server_streaming() && !codec.method().client_streaming() && !types.empty()) {
    types.emplace_back(java::kObserverClass);
  }
  return types;
}

std::string ReplyType(const MethodCodec& codec, CallForm form) {
  if (form != CallForm::kObjects) return "java.lang.Object";
  const java::Signature& result = codec.java()->result;
  return result.size() == 0 ? "void" : java::BinaryName(result.erased(0));
}

}  // namespace

std::optional<WrapperView> WrapperView::Parse(std::string_view bytes) {
  WrapperView view;
  while (!bytes.empty()) {
    const char tag = bytes.front();
    if (tag != kSerialization && tag != kValue && tag != kClassName) return std::nullopt;
    const std::optional<std::string_view> field = TakeField(bytes);
    if (!field || view.values.size() + view.types.size() > 2 * java::kMostParameters) {
      return std::nullopt;
    }
    if (tag == kSerialization) {
      view.serialization = *field;
    } else {
      (tag == kValue ? view.values : view.types).push_back(*field);
    }
  }
  return view;
}

bool WrapperView::IsWrapperRatherThan(const google::protobuf::Descriptor& type,
                                      bool suspect) const {
  return (suspect || !types.empty()) && std::ranges::count(kSerializations, serialization) > 0 &&
         std::ranges::all_of(types, IsClassName) && !IsDeclaredLikeWrapper(type);
}

absl::Status UnwantedWrapper(const google::protobuf::Descriptor& type) {
  return absl::UnimplementedError(
      Cat("Triple's wrapper of plain Java objects came in place of a ", type.full_name(),
          "; for those, a service needs (tandem.java_interface) and is called by Java's names"));
}

WrapperReader::WrapperReader(std::string_view bytes) {
  std::optional<WrapperView> view = WrapperView::Parse(bytes);
  if (!view) graph_.Fail("the message is not Triple's wrapper of plain Java objects");
  view_ = std::move(view).value_or(WrapperView());
  const std::string_view name = view_.serialization;
  if (name != kHessian && name != "hessian2" && name != kFastjson2) {
    graph_.Fail(Cat("the serialization ", Quote(name), " is neither hessian2 nor fastjson2"));
  }
}

java::Value WrapperReader::Read() {
  if (next_ == view_.values.size()) graph_.Fail("Triple's wrapper has too few values");
  if (!graph_.ok()) return {};
  std::string_view bytes = view_.values[next_++];
  if (view_.serialization == kFastjson2) {
    return java::DecodeJsonb(java::TakeJsonbItem(bytes, graph_), graph_);
  }
  return java::HessianDecoder(readers_.emplace_front(bytes), graph_).Read();
}

Wrapping::Wrapping(Side side, std::shared_ptr<const MethodCodec> codec, CallForm form,
                   bool fastjson2)
    : side_(side),
      codec_(std::move(codec)),
      form_(form),
      types_(side == Side::kConsumer ? RequestTypes(*codec_, form)
                                     : std::vector{ReplyType(*codec_, form)}),
      fastjson2_(fastjson2) {}

absl::StatusOr<builtin::Wrapper> Wrapping::Fill(
    absl::FunctionRef<absl::Status(java::ItemWriter&)> write) const {
  builtin::Wrapper wrapper;
  wrapper.set_serialization(std::string(fastjson2_.load() ? kFastjson2 : kHessian));
  WrapperWriter items(wrapper);
  if (absl::Status written = write(items); !written.ok()) {
    if (side_ == Side::kConsumer) return written;
    return absl::InternalError(Cat("cannot write the reply: ", written.message()));
  }
  wrapper.mutable_types()->Add(types_.begin(), types_.end());
  return wrapper;
}

absl::StatusOr<builtin::Wrapper> Wrapping::Wrap(const google::protobuf::Message& message) const {
  return Fill([&](java::ItemWriter& items) {
    return side_ == Side::kConsumer ? codec_->WriteRequest(form_, items, message)
                                    : codec_->WriteReply(form_, items, message);
  });
}

absl::StatusOr<builtin::Wrapper> Wrapping::WrapError(const absl::Status& error) const {
  return Fill([&](java::ItemWriter& items) { return codec_->WriteError(form_, items, error); });
}

// A Java provider may answer in the serialization that some other caller asked in.
absl::Status Wrapping::Unwrap(std::string_view bytes, google::protobuf::Message& message) const {
  WrapperReader items(bytes);
  if (side_ == Side::kConsumer) {
    const absl::Status read = codec_->ReadReply(form_, &items, message);
    return read.ok() ? read : absl::InternalError(Cat("cannot read the reply: ", read.message()));
  }
  fastjson2_.store(items.view().serialization == kFastjson2);
  const size_t count = form_ == CallForm::kObjects ? codec_->java()->parameters.size() : 3;
  if (items.view().values.size() != count) {
    items.graph().Fail(
        Cat("the method takes ", count, " arguments, not ", items.view().values.size()));
  }
  if (form_ != CallForm::kObjects) TANDEM_RETURN_IF_ERROR(GenericTarget::Read(items).status());
  return codec_->ReadRequest(form_, items, message);
}

absl::StatusOr<java::Thrown> Wrapping::UnwrapError(std::string_view bytes) const {
  WrapperReader items(bytes);
  absl::StatusOr<java::Thrown> thrown = java::Thrown::Read(items, codec_->java());
  if (thrown.ok()) return thrown;
  return absl::InternalError(Cat("cannot read the exception: ", thrown.status().message()));
}

}  // namespace tandem::triple
