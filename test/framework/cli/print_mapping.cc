// Reads a FileDescriptorSet from standard input, and prints what the library takes the services of
// its last file to mean in Java: a line for each method, and for each class and enum they reach.

#include <iostream>
#include <set>
#include <string>

#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "protocol/java/mapping.h"
#include "protocol/java/type_name.h"

namespace tandem::java {
namespace {

namespace pb = google::protobuf;

class Printer {
 public:
  void Print(const MethodMapping& method) {
    std::cout << "method " << method.name << " (" << method.parameter_types << ")\n";
    for (const Signature* signature : {&method.parameters, &method.result}) {
      Print(signature->whole);
      if (signature->spread != nullptr) Print(*signature->spread);
    }
  }

 private:
  void Print(const Item& item) {
    if (item.message != nullptr) Print(*item.message);
    if (item.enumeration == nullptr || !printed_.insert(item.enumeration).second) return;
    for (const auto& [number, constant] : item.enumeration->constants) {
      std::cout << "constant " << item.enumeration->class_name << ' ' << constant << '\n';
    }
  }

  void Print(const MessageMapping& message) {
    if (!printed_.insert(&message).second) return;
    for (const FieldMapping& field : message.fields) {
      if (message.form == MessageMapping::Form::kObject) {
        std::cout << "field " << message.erased << ' ' << field.name << ' '
                  << Descriptor(field.erased) << '\n';
      }
      Print(field.item);
    }
  }

  std::set<const void*> printed_;
};

int Main() {
  pb::FileDescriptorSet files;
  if (!files.ParseFromIstream(&std::cin) || files.file().empty()) return 1;
  pb::DescriptorPool pool;
  const pb::FileDescriptor* last = nullptr;
  for (const pb::FileDescriptorProto& file : files.file()) last = pool.BuildFile(file);
  if (last == nullptr) return 1;

  for (int i = 0; i < last->service_count(); ++i) {
    const auto mapping = ServiceMapping::Of(*last->service(i));
    if (!mapping.ok()) {
      std::cerr << mapping.status() << '\n';
      return 1;
    }
    Printer printer;
    for (int j = 0; j < last->service(i)->method_count(); ++j) printer.Print((*mapping)->method(j));
  }
  return 0;
}

}  // namespace
}  // namespace tandem::java

int main() { return tandem::java::Main(); }
