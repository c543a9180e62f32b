#include "framework/cli/schema.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "framework/cli/files.h"
#include "google/protobuf/compiler/importer.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/io/tokenizer.h"
#include "protocol/message/editions.h"
#include "protocol/service/service_key.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/options.pb.h"
#include "tandem/raw_stream.h"

namespace tandem::cli {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

// Of what a peer may describe.
constexpr size_t kMostFiles = 2000;
constexpr size_t kMostBytes = size_t{64} << 20;

constexpr size_t kMostListed = 20;

#if TANDEM_HAS_EDITIONS

using SourceTree = pb::compiler::DiskSourceTree;

#else

constexpr const char* kNoEditions =
    "it uses editions, which need a tandem that was built with protobuf 27 or later";

// Refuses a file in an edition, of which the parser would say only that it expected something else.
class SourceTree final : public pb::compiler::DiskSourceTree, private pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  using Name = absl::string_view;
  void RecordError(int /*line*/, int /*column*/, absl::string_view /*message*/) override {}
#else
  using Name = const std::string&;
  void AddError(int /*line*/, int /*column*/, const std::string& /*message*/) override {}
#endif

 public:
  pb::io::ZeroCopyInputStream* Open(Name file) override {
    refused_ = StartsWithEdition(file);
    return refused_ ? nullptr : DiskSourceTree::Open(file);
  }
  std::string GetLastErrorMessage() override {
    return refused_ ? kNoEditions : DiskSourceTree::GetLastErrorMessage();
  }

 private:
  bool StartsWithEdition(Name file) {
    const std::unique_ptr<pb::io::ZeroCopyInputStream> text(DiskSourceTree::Open(file));
    if (text == nullptr) return false;
    pb::io::Tokenizer tokens(text.get(), this);
    // Only this way of reading passes over a byte order mark.
    return tokens.NextWithComments(nullptr, nullptr, nullptr) && tokens.current().text == "edition";
  }

  bool refused_ = false;
};

#endif

// Keeps the first error, which the others often follow from.
class FirstError final : public pb::compiler::MultiFileErrorCollector,
                         public pb::DescriptorPool::ErrorCollector {
 public:
  std::string Take() { return std::exchange(text_, {}); }

#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(absl::string_view file, int line, int /*column*/,
                   absl::string_view message) override {
    Keep(StdView(file), line, StdView(message));
  }
  void RecordError(absl::string_view file, absl::string_view /*element*/,
                   const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                   absl::string_view message) override {
    Keep(StdView(file), -1, StdView(message));
  }
#else
  void AddError(const std::string& file, int line, int /*column*/,
                const std::string& message) override {
    Keep(file, line, message);
  }
  void AddError(const std::string& file, const std::string& /*element*/,
                const pb::Message* /*descriptor*/, ErrorLocation /*location*/,
                const std::string& message) override {
    Keep(file, -1, message);
  }
#endif

 private:
  void Keep(std::string_view file, int line, std::string_view message) {
    if (text_.empty()) text_ = Cat(file, line >= 0 ? Cat(":", line + 1) : "", ": ", message);
  }

  std::string text_;
};

// The messages of reflection are private to the library, so their fields go by name here.
const pb::FieldDescriptor* FieldOf(const pb::Message& message, const char* name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

const pb::Message& Part(const pb::Message& message, const char* name) {
  return message.GetReflection()->GetMessage(message, FieldOf(message, name));
}

std::string TextOf(const pb::Message& message, const char* name) {
  return message.GetReflection()->GetString(message, FieldOf(message, name));
}

std::unique_ptr<pb::Message> NewBuiltin(const pb::Descriptor* type) {
  return std::unique_ptr<pb::Message>(
      pb::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

// One call of the reflection service, which builds in `pool` the files that it is asked for.
// Owner: a local variable. Threads: one.
class ReflectionClient {
 public:
  ReflectionClient(const internal::Stub& reflection, absl::Duration timeout,
                   pb::DescriptorPool& pool)
      : pool_(pool),
        request_(NewBuiltin(Schema::ReflectionService().method(0)->input_type())),
        reply_(NewBuiltin(Schema::ReflectionService().method(0)->output_type())),
        stream_(reflection.Open(0, *request_, *reply_, CallOptions().SetTimeout(timeout))) {}
  ReflectionClient(const ReflectionClient&) = delete;
  ReflectionClient& operator=(const ReflectionClient&) = delete;
  ~ReflectionClient() { stream_->Abort(absl::CancelledError("there are no more requests")); }

  // Not OK once the call has ended, and no question can be answered.
  const absl::Status& status() const { return status_; }

  absl::StatusOr<std::set<std::string>> ListServices() {
    TANDEM_RETURN_IF_ERROR(Ask("list_services", "*"));
    const pb::Message& list = Part(*reply_, "services");
    std::set<std::string> names;
    for (const pb::Message& service :
         list.GetReflection()->GetRepeatedFieldRef<pb::Message>(list, FieldOf(list, "services"))) {
      names.insert(TextOf(service, "name"));
    }
    return names;
  }

  absl::StatusOr<const pb::ServiceDescriptor*> Describe(const std::string& name) {
    if (const auto* known = pool_.FindServiceByName(name)) return known;
    TANDEM_ASSIGN_OR_RETURN(const std::vector<std::string> files, Fetch("file_with_symbol", name));
    for (const std::string& file : files) TANDEM_RETURN_IF_ERROR(Build(file));
    if (const auto* service = pool_.FindServiceByName(name)) return service;
    return absl::NotFoundError("the files that were sent for it do not define it");
  }

 private:
  absl::Status Ask(const char* question, const std::string& subject) {
    request_->GetReflection()->SetString(request_.get(), FieldOf(*request_, question), subject);
    reply_->Clear();
    stream_->Block(internal::RawStream::Step::kWrite);
    stream_->Write(*request_);
    stream_->Block(internal::RawStream::Step::kRead);
    if (!stream_->Read(*reply_)) {
      stream_->Block(internal::RawStream::Step::kFinish);
      status_ = stream_->Finish();
      status_.Update(absl::InternalError("reflection ended without an answer"));
      return status_;
    }
    if (!reply_->GetReflection()->HasField(*reply_, FieldOf(*reply_, "error"))) {
      return absl::OkStatus();
    }
    return absl::NotFoundError(TextOf(Part(*reply_, "error"), "message"));
  }

  // Returns the names of the files that came.
  absl::StatusOr<std::vector<std::string>> Fetch(const char* question, const std::string& subject) {
    TANDEM_RETURN_IF_ERROR(Ask(question, subject));
    const pb::Message& list = Part(*reply_, "files");
    std::vector<std::string> names;
    for (const std::string& bytes : list.GetReflection()->GetRepeatedFieldRef<std::string>(
             list, FieldOf(list, "descriptors"))) {
      pb::FileDescriptorProto file;
      if (!file.ParseFromString(bytes)) return absl::DataLossError("a descriptor is damaged");
      names.emplace_back(file.name());
      if (files_.contains(names.back())) continue;
      bytes_ += bytes.size();
      if (files_.size() == kMostFiles || bytes_ > kMostBytes) {
        return status_ = absl::ResourceExhaustedError(Cat("reflection sent more than ", kMostFiles,
                                                          " files or ", kMostBytes >> 20, " MiB"));
      }
      files_.emplace(names.back(), std::move(file));
    }
    return names;
  }

  // Each file is tried once, which also ends a cycle of imports.
  absl::Status Build(const std::string& name) {
    const auto [outcome, is_new] =
        built_.try_emplace(name, absl::DataLossError(Cat(Quote(name), " imports itself")));
    if (is_new) outcome->second = BuildOnce(name);
    return outcome->second;
  }

  absl::Status BuildOnce(const std::string& name) {
    if (!files_.contains(name)) TANDEM_RETURN_IF_ERROR(Fetch("file_named", name).status());
    const auto file = files_.find(name);
    if (file == files_.end()) return absl::NotFoundError(Cat(Quote(name), " was not sent"));
#if !TANDEM_HAS_EDITIONS
    if (file->second.syntax() == "editions") {
      return absl::UnimplementedError(Cat(Quote(name), ": ", kNoEditions));
    }
#endif
    for (const std::string& import : file->second.dependency()) {
      TANDEM_RETURN_IF_ERROR(Build(import));
    }
    FirstError error;
    if (pool_.BuildFileCollectingErrors(file->second, &error) != nullptr) return absl::OkStatus();
    return absl::DataLossError(error.Take());
  }

  pb::DescriptorPool& pool_;
  const std::unique_ptr<pb::Message> request_;
  const std::unique_ptr<pb::Message> reply_;
  const std::shared_ptr<internal::RawStream> stream_;
  absl::Status status_;
  std::map<std::string, pb::FileDescriptorProto> files_;
  size_t bytes_ = 0;
  std::map<std::string, absl::Status> built_;
};

fs::path Absolute(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// What the files in `roots` would import `file` as.
std::string ImportName(const fs::path& file, const std::vector<fs::path>& roots) {
  for (const fs::path& root : roots) {
    const fs::path name = file.lexically_relative(root);
    if (!name.empty() && *name.begin() != "..") return name;
  }
  return file.filename();
}

// As with protoc, a file may also be named as it would be imported.
fs::path Locate(const std::string& file, const std::vector<std::string>& folders) {
  std::error_code absent;
  if (fs::exists(file, absent)) return file;
  for (const fs::path folder : folders) {
    if (fs::exists(folder / file, absent)) return folder / file;
  }
  return file;
}

std::string NamesOf(const std::vector<const pb::MethodDescriptor*>& methods) {
  std::vector<std::string> names;
  for (const pb::MethodDescriptor* method : methods) {
    if (names.size() == kMostListed) return Cat(absl::StrJoin(names, ", "), " and more");
    names.push_back(Cat(method->service()->full_name(), "/", method->name()));
  }
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

}  // namespace

struct Schema::Parts {
  FirstError error;
  SourceTree disk;
  pb::DescriptorPoolDatabase built_in{*pb::DescriptorPool::generated_pool()};
  pb::compiler::SourceTreeDescriptorDatabase sources{&disk, &built_in};
  std::optional<pb::DescriptorPool> pool;
  pb::DynamicMessageFactory factory;
};

Schema::Schema() : parts_(std::make_unique<Parts>()) {}

Schema::~Schema() = default;

absl::StatusOr<std::unique_ptr<Schema>> Schema::FromFiles(const std::vector<std::string>& files,
                                                          const std::vector<std::string>& folders) {
  std::vector<fs::path> paths;
  std::vector<fs::path> roots;
  for (const std::string& folder : folders)
    roots.push_back(Absolute(folder.empty() ? "." : folder));
  for (const std::string& file : files) {
    const fs::path path = Locate(file, folders);
    // The parser says little about a file that it cannot read.
    TANDEM_ASSIGN_OR_RETURN(Input input, Input::Open(Cat("@", path.native())));
    TANDEM_RETURN_IF_ERROR(input.ReadAll().status());
    roots.push_back(paths.emplace_back(Absolute(path)).parent_path());
  }
  roots.push_back(Absolute("."));

  std::unique_ptr<Schema> schema(new Schema);
  Parts& parts = *schema->parts_;
  parts.sources.RecordErrorsTo(&parts.error);
  parts.pool.emplace(&parts.sources, parts.sources.GetValidationErrorCollector());
  // A file that was named hides any other of its name.
  for (const fs::path& path : paths) parts.disk.MapPath(ImportName(path, roots), path.native());
  for (const fs::path& root : roots) parts.disk.MapPath("", root.native());
  for (const fs::path& path : paths) {
    const pb::FileDescriptor* file = parts.pool->FindFileByName(ImportName(path, roots));
    if (file == nullptr) {
      const std::string error = parts.error.Take();
      return absl::InvalidArgumentError(
          Cat(error, error.ends_with("not found.") ? " Name the folder of imports with -I." : ""));
    }
    for (int i = 0; i < file->service_count(); ++i) {
      if (std::ranges::count(schema->services_, file->service(i)) > 0) continue;
      schema->services_.push_back(file->service(i));
    }
  }
  return schema;
}

absl::StatusOr<std::unique_ptr<Schema>> Schema::FromPeer(const internal::Stub& reflection,
                                                         absl::Duration timeout) {
  std::unique_ptr<Schema> schema(new Schema);
  ReflectionClient client(reflection, timeout, schema->parts_->pool.emplace());
  TANDEM_ASSIGN_OR_RETURN(const std::set<std::string> names, client.ListServices());
  for (const std::string& name : names) {
    const absl::StatusOr<const pb::ServiceDescriptor*> service = client.Describe(name);
    TANDEM_RETURN_IF_ERROR(client.status());
    if (service.ok()) {
      schema->services_.push_back(*service);
    } else {
      schema->gaps_.push_back(
          Cat("reflection cannot describe ", Quote(name), ": ", service.status().message()));
    }
  }
  return schema;
}

const pb::ServiceDescriptor& Schema::ReflectionService() {
  return *pb::DescriptorPool::generated_pool()->FindServiceByName("tandem.builtin.Reflection");
}

bool Schema::IsCalled(const pb::ServiceDescriptor& service, std::string_view name) {
  return name == service.full_name() || name == service.name() ||
         name == ServiceKey::Of(Url(), service).interface;
}

absl::StatusOr<const pb::MethodDescriptor*> Schema::Find(std::string_view service,
                                                         std::string_view method) const {
  std::vector<const pb::MethodDescriptor*> all;
  std::vector<const pb::MethodDescriptor*> exact;
  std::vector<const pb::MethodDescriptor*> as_in_java;
  for (const pb::ServiceDescriptor* each : services_) {
    for (int i = 0; i < each->method_count(); ++i) {
      const pb::MethodDescriptor* rpc = all.emplace_back(each->method(i));
      if (!service.empty() && !IsCalled(*each, service)) continue;
      if (rpc->name() == method) exact.push_back(rpc);
      const std::string java = rpc->options().GetExtension(java_method);
      if ((java.empty() ? LowerFirst(rpc->name()) : java) == method) as_in_java.push_back(rpc);
    }
  }
  const auto& found = exact.empty() ? as_in_java : exact;
  if (found.size() == 1) return found.front();
  const std::string wanted = Quote(Cat(service, service.empty() ? "" : "/", method));
  if (!found.empty()) {
    return absl::InvalidArgumentError(Cat(wanted, " could be any of: ", NamesOf(found)));
  }
  return absl::InvalidArgumentError(Cat("there is no method ", wanted,
                                        "; there are: ", NamesOf(all),
                                        gaps_.empty() ? "" : Cat("; ", gaps_.front())));
}

const pb::Message& Schema::Prototype(const pb::Descriptor& type) const {
  return *parts_->factory.GetPrototype(&type);
}

}  // namespace tandem::cli
