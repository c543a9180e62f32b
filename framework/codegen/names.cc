#include "framework/codegen/names.h"

#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "google/protobuf/compiler/cpp/names.h"

namespace tandem::codegen {
namespace {

using google::protobuf::FileDescriptor;
using google::protobuf::ServiceDescriptor;
using NameSet = std::set<std::string>;

constexpr const char* kKeywords =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t "
    "char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "return short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true try typedef typeid typename union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq";

// Macros of the C library, and words that compilers take in their GNU modes.
constexpr const char* kMacros =
    "EOF NULL assert errno linux offsetof stderr stdin stdout typeof unix";

// Members that tandem::Provider or the generated classes have besides the rpcs.
constexpr const char* kOwnMembers =
    "OnStart OnStop TandemBatches TandemBlocks TandemDefer TandemInvoke TandemInvokeBatch "
    "TandemService TandemSpawn TandemUnimplemented tandem_stub_";

NameSet Words(const std::string& text) { return absl::StrSplit(text, ' '); }

// The first of `name`, `name_`, ... that is not in `taken`, which it then joins.
std::string Claim(std::string name, NameSet& taken) {
  while (!taken.insert(name).second) name += '_';
  return name;
}

// An rpc whose name is free keeps it: beside `delete_`, it is `delete` that becomes `delete__`.
std::vector<std::string> NameMethods(const ServiceDescriptor& service,
                                     const ServiceNames& classes) {
  NameSet reserved = Words(absl::StrCat(kKeywords, " ", kMacros, " ", kOwnMembers));
  reserved.insert({classes.consumer, classes.blocking_provider, classes.deferred_provider,
                   classes.coroutine_provider, classes.batching_provider});

  std::vector<std::string> names;
  names.reserve(service.method_count());
  for (int i = 0; i < service.method_count(); ++i) names.emplace_back(service.method(i)->name());

  NameSet taken = reserved;
  taken.insert(names.begin(), names.end());
  for (std::string& name : names) {
    if (reserved.contains(name)) name = Claim(name, taken);
  }
  return names;
}

// Hands out class names within one package.
class PackageScope {
 public:
  explicit PackageScope(std::string package) : package_(std::move(package)) {}

  // Imports choose first, as their headers were written without knowledge of `file`.
  std::vector<ServiceNames> Add(const FileDescriptor& file) {
    if (!added_.insert(&file).second) return {};
    for (int i = 0; i < file.dependency_count(); ++i) Add(*file.dependency(i));
    if (file.package() != package_) return {};

    TakeDefinitions(file);
    std::vector<ServiceNames> services;
    services.reserve(file.service_count());
    for (int i = 0; i < file.service_count(); ++i) services.push_back(Name(*file.service(i)));
    return services;
  }

 private:
  void TakeDefinitions(const FileDescriptor& file) {
    for (int i = 0; i < file.message_type_count(); ++i)
      taken_.emplace(file.message_type(i)->name());
    for (int i = 0; i < file.extension_count(); ++i) taken_.emplace(file.extension(i)->name());
    // gRPC names a class after each service.
    for (int i = 0; i < file.service_count(); ++i) taken_.emplace(file.service(i)->name());
    for (int i = 0; i < file.enum_type_count(); ++i) {
      const google::protobuf::EnumDescriptor& type = *file.enum_type(i);
      taken_.emplace(type.name());
      for (int j = 0; j < type.value_count(); ++j) taken_.emplace(type.value(j)->name());
    }
  }

  ServiceNames Name(const ServiceDescriptor& service) {
    const absl::string_view name = service.name();
    ServiceNames names;
    names.consumer = Claim(absl::StrCat(name, "Consumer"), taken_);
    names.blocking_provider = Claim(absl::StrCat(name, "Provider"), taken_);
    names.deferred_provider = Claim(absl::StrCat(name, "DeferredProvider"), taken_);
    names.coroutine_provider = Claim(absl::StrCat(name, "CoProvider"), taken_);
    names.batching_provider = Claim(absl::StrCat(name, "BatchingProvider"), taken_);
    names.methods = NameMethods(service, names);
    return names;
  }

  std::string package_;
  std::set<const FileDescriptor*> added_;
  NameSet taken_;
};

}  // namespace

std::vector<ServiceNames> NameServices(const FileDescriptor& file) {
  return PackageScope(std::string(file.package())).Add(file);
}

std::string NamespaceOf(const FileDescriptor& file) {
  const NameSet keywords = Words(kKeywords);
  std::vector<std::string> parts = absl::StrSplit(file.package(), '.');
  for (std::string& part : parts) {
    if (keywords.contains(part)) part += '_';
  }
  return absl::StrJoin(parts, "::");
}

std::string StemOf(const FileDescriptor& file) {
  return google::protobuf::compiler::cpp::StripProto(file.name());
}

std::string DescriptorTableOf(const FileDescriptor& file) {
  std::string name = "::descriptor_table_";
  for (const char letter : file.name()) {
    const auto byte = static_cast<unsigned char>(letter);
    if (absl::ascii_isalnum(byte)) {
      name += letter;
    } else {
      absl::StrAppend(&name, "_", absl::Hex(byte));
    }
  }
  return name;
}

}  // namespace tandem::codegen
