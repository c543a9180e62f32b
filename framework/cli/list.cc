// `tandem list`.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "framework/cli/admin_client.h"
#include "framework/cli/caller.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "google/protobuf/descriptor.pb.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

constexpr const char* kFooter = R"(Examples:
  tandem list tri://127.0.0.1:50051                    services and their methods
  tandem list tri://127.0.0.1:50051 demo.Greeter       also the fields of its messages
  tandem list 127.0.0.1:22222                          an admin port's exports
  tandem list zookeeper://127.0.0.1:2181 demo.Greeter  the interface's providers

Exit codes: 0 done; 2 wrong usage; 3 listed, but without what is named on
standard error; 4 the address cannot be reached; 5 it answered with an error.)";

// As a .proto file spells it.
std::string TypeOf(const FieldDescriptor& field) {
  if (field.is_map()) {
    const Descriptor& entry = *field.message_type();
    return Cat("map<", TypeOf(*entry.field(0)), ", ", TypeOf(*entry.field(1)), ">");
  }
  std::string type(field.type_name());
  if (field.message_type() != nullptr) type = field.message_type()->full_name();
  if (field.enum_type() != nullptr) type = field.enum_type()->full_name();
  return Cat(field.is_repeated() ? "repeated " : "", type);
}

// The fields of the service's messages and of those in them, but for protobuf's own.
Table FieldsOf(const std::vector<const ServiceDescriptor*>& services) {
  std::vector<const Descriptor*> types;
  const auto add = [&](const Descriptor* type) {
    if (type != nullptr && type->options().map_entry()) type = type->field(1)->message_type();
    if (type == nullptr || type->file()->package() == "google.protobuf") return;
    if (std::ranges::count(types, type) == 0) types.push_back(type);
  };
  for (const ServiceDescriptor* service : services) {
    for (int i = 0; i < service->method_count(); ++i) {
      add(service->method(i)->input_type());
      add(service->method(i)->output_type());
    }
  }
  Table table({{"MESSAGE", "message"}, {"FIELD", "field"}, {"TYPE", "type"}});
  for (size_t next = 0; next < types.size(); ++next) {
    const Descriptor& type = *types[next];
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      table.Add(
          {Cell::Text(type.full_name()), Cell::Text(field.name()), Cell::Text(TypeOf(field))});
      add(field.message_type());
    }
  }
  return table;
}

Table MethodsOf(const std::vector<const ServiceDescriptor*>& services) {
  const auto message = [](const Descriptor* type, bool streams) {
    Cell cell = Cell::Text(type->full_name());
    if (streams) cell.text = Cat("stream ", cell.text);
    return cell;
  };
  Table table({{"SERVICE", "service"},
               {"METHOD", "method"},
               {"REQUEST", "request"},
               {"REPLY", "reply"},
               {"", "streams_requests"},
               {"", "streams_replies"}});
  for (const ServiceDescriptor* service : services) {
    for (int i = 0; i < service->method_count(); ++i) {
      const MethodDescriptor& method = *service->method(i);
      table.Add({Cell::Text(service->full_name()), Cell::Text(method.name()),
                 message(method.input_type(), method.client_streaming()),
                 message(method.output_type(), method.server_streaming()),
                 Cell::Flag(method.client_streaming()), Cell::Flag(method.server_streaming())});
    }
  }
  return table;
}

// Whether `key`, as "group/interface:version", is `name` or has it as its interface.
bool Names(std::string_view key, std::string_view name) {
  const std::string_view rest = key.substr(key.find('/') + 1);
  return key == name || rest.substr(0, rest.find(':')) == name;
}

class List final : public Command {
 public:
  Usage Describe() override {
    std::vector<Option> options = {
        {"address", "tri://, a registry, or an admin port's HOST:PORT", &address_, "URL", true},
        {"service", "Only this one; a registry needs it (default: the URL's path)", &service_,
         "NAME"}};
    for (Option& option : admin_.Options()) options.push_back(std::move(option));
    return {"list", "List a port's methods, an application's exports, or a service's providers",
            kFooter, std::move(options), &json_};
  }

  absl::StatusOr<ExitCode> Run() override {
    if (address_.find("://") == std::string::npos || address_.starts_with("http://")) {
      return ListExports();
    }
    TANDEM_ASSIGN_OR_RETURN(const absl::Duration timeout, admin_.timeout());
    TANDEM_ASSIGN_OR_RETURN(const auto caller, Caller::Open(address_, /*verbose=*/false));
    if (service_.empty()) service_ = caller->service_name();
    return caller->is_registry() ? ListProviders(*caller) : ListMethods(*caller, timeout);
  }

 private:
  absl::StatusOr<ExitCode> ListExports() {
    TANDEM_RETURN_IF_ERROR(admin_.Prepare(address_));
    TANDEM_ASSIGN_OR_RETURN(const AdminStatus status, admin_.GetStatus());
    Table table({{"SERVICE", "service"}, {"ADDRESS", "address"}, {"REGISTERED", "registered"}});
    for (const AdminStatus::Export& each : status.exports) {
      if (!service_.empty() && !Names(each.service, service_)) continue;
      table.Add({Cell::Text(each.service), Cell::Text(each.address), Cell::Flag(each.registered)});
    }
    return Print({{"exports", table}});
  }

  absl::StatusOr<ExitCode> ListProviders(Caller& caller) const {
    if (service_.empty()) {
      return absl::InvalidArgumentError("name the interface whose providers you want to see");
    }
    caller.SetPath(service_);
    TANDEM_ASSIGN_OR_RETURN(const std::vector<Url> providers, caller.ListProviders());
    Table table({{"ADDRESS", "address"},
                 {"APPLICATION", "application"},
                 {"GROUP", "group"},
                 {"VERSION", "version"},
                 {"TAG", "tag"},
                 {"WEIGHT", "weight"},
                 {"METHODS", "methods"}});
    for (const Url& provider : providers) {
      const auto cell = [&](std::string_view key, std::string_view fallback = {}) {
        return Cell::Text(provider.Get(key).value_or(fallback));
      };
      table.Add({Cell::Text(Cat(provider.scheme(), "://", provider.Address())), cell("application"),
                 cell("group"), cell("version"), cell("dubbo.tag"), cell("weight", "100"),
                 cell("methods")});
    }
    return Print({{"providers", table}});
  }

  absl::StatusOr<ExitCode> ListMethods(Caller& caller, absl::Duration timeout) const {
    const std::vector<Url> providers = caller.TripleProviders();
    if (providers.empty()) {
      return absl::InvalidArgumentError(
          "only tri:// can say what it serves; for this port, list its application's admin port");
    }
    TANDEM_ASSIGN_OR_RETURN(const Schema* const schema, caller.Reflect(providers, timeout));
    std::vector<const ServiceDescriptor*> services = schema->services();
    if (!service_.empty()) {
      std::erase_if(services, [&](const auto* each) { return !Schema::IsCalled(*each, service_); });
      if (!services.empty()) {
        return Print({{"methods", MethodsOf(services)}, {"fields", FieldsOf(services)}});
      }
    }
    for (const std::string& gap : schema->gaps()) PrintNote(Cat("tandem list: ", gap));
    if (!service_.empty()) {
      return ExitWith(ExitCode::kPeerError,
                      absl::NotFoundError(Cat("reflection shows no service ", Quote(service_))));
    }
    TANDEM_RETURN_IF_ERROR(Print({{"methods", MethodsOf(services)}}).status());
    return schema->gaps().empty() ? ExitCode::kDone : ExitCode::kIncomplete;
  }

  absl::StatusOr<ExitCode> Print(const std::vector<std::pair<std::string, Table>>& tables) const {
    std::string text;
    JsonMembers members;
    for (const auto& [name, table] : tables) {
      text +=
          Cat(text.empty() ? "" : "\n", table.size() > 0 ? table.ToText() : Cat("No ", name, "\n"));
      members.emplace_back(name, table.ToJson());
    }
    TANDEM_RETURN_IF_ERROR(WriteStandardOutput(json_ ? Cat(JsonObject(members), "\n") : text));
    return ExitCode::kDone;
  }

  AdminClient admin_;
  std::string address_;
  std::string service_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeList() { return std::make_unique<List>(); }

}  // namespace tandem::cli
