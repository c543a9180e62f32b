// protoc-gen-tandem: `protoc --cpp_out=. --tandem_out=. x.proto` runs it to write x.tandem.h and
// x.tandem.cc.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "framework/codegen/header_writer.h"
#include "framework/codegen/names.h"
#include "google/protobuf/compiler/code_generator.h"
#include "google/protobuf/compiler/plugin.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "protocol/message/editions.h"

#if TANDEM_HAS_EDITIONS
#include "google/protobuf/cpp_features.pb.h"
#endif

namespace tandem::codegen {
namespace {

using google::protobuf::compiler::GeneratorContext;

void Write(GeneratorContext& context, const std::string& path, const std::string& text) {
  const std::unique_ptr<google::protobuf::io::ZeroCopyOutputStream> file(context.Open(path));
  google::protobuf::io::CodedOutputStream(file.get()).WriteString(text);
}

// What protoc calls for each file on its command line.
class Generator final : public google::protobuf::compiler::CodeGenerator {
 public:
#if TANDEM_HAS_EDITIONS
  uint64_t GetSupportedFeatures() const override {
    return FEATURE_PROTO3_OPTIONAL | FEATURE_SUPPORTS_EDITIONS;
  }
  google::protobuf::Edition GetMinimumEdition() const override {
    return google::protobuf::EDITION_PROTO2;
  }
  // A later edition may change the accessors or Java's names, so it waits until they are checked.
  google::protobuf::Edition GetMaximumEdition() const override {
    return GOOGLE_PROTOBUF_VERSION >= 6032000 ? google::protobuf::EDITION_2024
                                              : google::protobuf::EDITION_2023;
  }
  std::vector<const google::protobuf::FieldDescriptor*> GetFeatureExtensions() const override {
    return {google::protobuf::GetExtensionReflection(pb::cpp)};
  }
#else
  uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }
#endif

  bool Generate(const google::protobuf::FileDescriptor* file, const std::string& parameter,
                GeneratorContext* context, std::string* error) const override {
    if (!parameter.empty()) {
      *error = absl::StrCat("protoc-gen-tandem takes no options, but was given \"",
                            absl::CEscape(parameter), "\"");
      return false;
    }
    if (file->service_count() > 0 &&
        file->options().optimize_for() == google::protobuf::FileOptions::LITE_RUNTIME) {
      *error =
          "Tandem needs descriptors, which optimize_for = LITE_RUNTIME leaves out; "
          "use SPEED or CODE_SIZE";
      return false;
    }
    Write(*context, StemOf(*file) + ".tandem.h", HeaderFor(*file));
    Write(*context, StemOf(*file) + ".tandem.cc", SourceFor(*file));
    return true;
  }
};

}  // namespace
}  // namespace tandem::codegen

int main(int argc, char** argv) {
  const tandem::codegen::Generator generator;
  return google::protobuf::compiler::PluginMain(argc, argv, &generator);
}
