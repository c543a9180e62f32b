#include "framework/codegen/header_writer.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "framework/codegen/access_writer.h"
#include "framework/codegen/names.h"
#include "framework/codegen/templates.h"
#include "google/protobuf/compiler/cpp/names.h"

namespace tandem::codegen {
namespace {

using google::protobuf::FileDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;
using google::protobuf::compiler::cpp::QualifiedClassName;
using Variables = std::map<std::string, std::string>;

// One of the classes that a provider may derive from.
struct ProviderForm {
  std::string ServiceNames::* name;
  const HandlerText* one_reply;
  const HandlerText* replies;
  const char* manner;
  bool batches = false;  // whether its unary rpcs do
};

constexpr std::array<ProviderForm, 4> kProviderForms = {{
    {.name = &ServiceNames::blocking_provider,
     .one_reply = &kBlockingHandler,
     .replies = &kBlockingHandler,
     .manner = "with handlers that reply by returning"},
    {.name = &ServiceNames::deferred_provider,
     .one_reply = &kDeferredHandler,
     .replies = &kDeferredRepliesHandler,
     .manner = "with handlers that reply later, from any thread"},
    {.name = &ServiceNames::coroutine_provider,
     .one_reply = &kCoroutineHandler,
     .replies = &kCoroutineHandler,
     .manner = "with handlers that are coroutines"},
    {.name = &ServiceNames::batching_provider,
     .one_reply = &kBlockingHandler,
     .replies = &kBlockingHandler,
     .manner = "with handlers that take many unary calls at once",
     .batches = true},
}};

// Replaces in one pass, so a value that looks like a variable stays as it is.
std::string Fill(const char* text, const Variables& variables) {
  return absl::StrReplaceAll(text, variables);
}

// One line of a .proto comment as a C++ comment that ends where the line does.
std::string CommentLine(std::string line) {
  // To a compiler, a lone carriage return ends the line.
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::StripTrailingAsciiWhitespace(&line);
  // A final backslash, or its trigraph, would pull the next line into the comment.
  if (absl::EndsWith(line, "\\") || absl::EndsWith(line, "?\?/")) line += " //";
  return absl::StrCat("//", line, "\n");
}

// The comments that stand before and after a service or an rpc.
template <class Descriptor>
std::string CommentOf(const Descriptor& descriptor, const char* indent) {
  google::protobuf::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return "";

  std::string comment;
  for (std::string text : {location.leading_comments, location.trailing_comments}) {
    absl::StripTrailingAsciiWhitespace(&text);
    if (text.empty()) continue;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      absl::StrAppend(&comment, indent, CommentLine(std::string(line)));
    }
  }
  return comment;
}

const char* ConsumerText(const MethodDescriptor& method) {
  if (method.client_streaming()) return kRequestStreamConsumer;
  return method.server_streaming() ? kReplyStreamConsumer : kUnaryConsumer;
}

Variables VariablesOf(const MethodDescriptor& method, const ServiceNames& names) {
  Variables variables = {
      {"$comment$", CommentOf(method, "  ")},
      {"$method$", names.methods[method.index()]},
      {"$index$", absl::StrCat(method.index())},
      {"$request$", QualifiedClassName(method.input_type())},
      {"$reply$", QualifiedClassName(method.output_type())},
      {"$stream$", method.server_streaming() ? "DuplexStream" : "RequestStream"}};
  const Parameter& in = method.client_streaming() ? kRequests : kOneRequest;
  const Parameter& out = method.server_streaming() ? kReplies : kOneReply;
  variables.insert({{"$in$", Fill(in.declaration, variables)},
                    {"$in_argument$", Fill(in.argument, variables)},
                    {"$out$", Fill(out.declaration, variables)},
                    {"$out_argument$", Fill(out.argument, variables)}});
  return variables;
}

Variables VariablesOf(const ServiceDescriptor& service, const ServiceNames& names) {
  const std::string comment = CommentOf(service, "");
  return {{"$comment$", comment.empty() ? "" : comment + "//\n"},
          {"$service$", std::string(service.full_name())},
          {"$consumer$", names.consumer},
          {"$descriptor_table$", DescriptorTableOf(*service.file())},
          {"$members$", ""},
          {"$cases$", ""}};
}

std::string ConsumerClass(const ServiceDescriptor& service, const ServiceNames& names,
                          const std::string& access_function) {
  Variables variables = VariablesOf(service, names);
  variables["$register$"] =
      access_function.empty() ? "" : absl::StrCat("\n      ", access_function, "();");
  for (int i = 0; i < service.method_count(); ++i) {
    const MethodDescriptor& method = *service.method(i);
    variables["$members$"] += Fill(ConsumerText(method), VariablesOf(method, names));
  }
  return Fill(kConsumerClass, variables);
}

std::string ProviderClass(const ServiceDescriptor& service, const ServiceNames& names,
                          const ProviderForm& form) {
  Variables variables = VariablesOf(service, names);
  variables["$provider$"] = names.*form.name;
  variables["$manner$"] = form.manner;
  variables["$blocks$"] = form.replies == &kBlockingHandler ? "true" : "false";
  std::string batch_cases;
  for (int i = 0; i < service.method_count(); ++i) {
    const MethodDescriptor& method = *service.method(i);
    Variables rpc = VariablesOf(method, names);
    if (form.batches && !method.client_streaming() && !method.server_streaming()) {
      variables["$members$"] += Fill(kBatchHandler, rpc);
      batch_cases += Fill(kBatchCase, rpc);
      continue;
    }
    const HandlerText& handler = *(method.server_streaming() ? form.replies : form.one_reply);
    variables["$members$"] += Fill(handler.member, rpc);
    rpc["$invoke$"] = Fill(handler.invoke, rpc);
    variables["$cases$"] += Fill(kProviderCase, rpc);
  }
  variables["$batches$"] = form.batches ? Fill(kBatchMembers, {{"$cases$", batch_cases}}) : "";
  return Fill(kProviderClass, variables);
}

}  // namespace

std::string HeaderFor(const FileDescriptor& file) {
  const std::vector<ServiceNames> names = NameServices(file);
  std::string classes;
  std::string access_function;
  if (const std::string statements = FieldAccessFor(file); !statements.empty()) {
    access_function = absl::StrCat("TandemFieldsOf", names.front().consumer);
    classes = Fill(kFieldAccess, {{"$function$", access_function}, {"$statements$", statements}});
  }
  for (int i = 0; i < file.service_count(); ++i) {
    classes += ConsumerClass(*file.service(i), names[i], access_function);
    for (const ProviderForm& form : kProviderForms) {
      classes += ProviderClass(*file.service(i), names[i], form);
    }
  }

  const std::string scope = NamespaceOf(file);
  if (!scope.empty() && !classes.empty()) {
    classes =
        absl::StrCat("\nnamespace ", scope, " {\n", classes, "\n}  // namespace ", scope, "\n");
  }
  return absl::StrCat(kBanner, Fill(kHeaderStart, {{"$stem$", StemOf(file)}}), classes);
}

std::string SourceFor(const FileDescriptor& file) {
  return kBanner + Fill(kSource, {{"$stem$", StemOf(file)}});
}

}  // namespace tandem::codegen
