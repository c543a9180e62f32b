#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "framework/cli/caller.h"
#include "framework/cli/command.h"
#include "google/protobuf/message.h"
#include "tandem/call.h"

namespace tandem::cli {

// The method that `call` and `bench` are aimed at, with its types and the way to it.
// Owner: the command. Threads: the main one until Connect() has returned, and then any.
class Target {
 public:
  // The arguments and flags that say what to call, for Usage.
  std::vector<Option> Options();

  // Finds the types and the method.
  absl::Status Resolve();
  // Confirms that a provider has the service.
  absl::Status Connect();

  // The JSON argument, for Input::Open(). Empty if there was none.
  const std::string& input() const { return input_; }
  bool verbose() const { return verbose_; }

  // After Resolve().
  const google::protobuf::MethodDescriptor& method() const { return *method_; }
  const CallOptions& call_options() const { return call_options_; }
  // Blank text is an empty request.
  absl::StatusOr<std::unique_ptr<google::protobuf::Message>> ParseRequest(
      std::string_view json) const;
  // The same for all of input().
  absl::StatusOr<std::unique_ptr<google::protobuf::Message>> ReadRequest() const;
  std::unique_ptr<google::protobuf::Message> NewReply() const;
  absl::StatusOr<std::string> ToJson(const google::protobuf::Message& reply) const;

  // After Connect().
  const std::shared_ptr<Reference>& reference() const { return reference_; }

 private:
  absl::Status ReadCallOptions();
  // Null for a generic call.
  absl::StatusOr<const Schema*> FindSchema(bool has_name);
  absl::Status UseSchema(const Schema& schema, const std::string& service);
  absl::Status UseGenericCall();
  bool is_generic() const;

  std::string url_;
  std::string method_name_;  // after Resolve(), without its service
  std::string input_;
  std::vector<std::string> protos_;
  std::vector<std::string> import_folders_;
  std::vector<std::string> parameter_types_;
  std::vector<std::string> attachments_;
  std::string timeout_;
  bool verbose_ = false;

  CallOptions call_options_;
  std::unique_ptr<Caller> caller_;
  const google::protobuf::MethodDescriptor* method_ = nullptr;
  const google::protobuf::Message* request_prototype_ = nullptr;
  const google::protobuf::Message* reply_prototype_ = nullptr;
  std::shared_ptr<Reference> reference_;
};

}  // namespace tandem::cli
