#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "greeter.pb.h"
#include "tandem/channel.h"
#include "test/support/subprocess.h"

namespace tandem::test {

// One of the programs in java/src, which takes a command a line and answers each with a line.
// Owner: a static variable, since a JVM takes seconds to start.
// Threads: the test's.
class JavaPeer {
 public:
  explicit JavaPeer(const std::string& program);

  // Fails the test if no answer comes.
  std::string Ask(const std::string& command);
  // Fails the test unless the answer is "ok".
  void Do(const std::string& command);
  // Fails the test unless the answer is a number.
  std::string AskForNumber(const std::string& command);

 private:
  std::unique_ptr<Subprocess> process_;
};

// Counts the connections of an application. Threads: any.
class ConnectionCounter final : public ChannelHandler {
 public:
  void Connected(Channel& /*channel*/) override { ++opened; }
  void Disconnected(Channel& /*channel*/) override { ++closed; }
  void Caught(Channel& /*channel*/, const absl::Status& /*error*/) override { ++errors; }

  std::atomic<int> opened = 0;
  std::atomic<int> closed = 0;
  std::atomic<int> errors = 0;
};

// Polls for what another process brings about unannounced. False means a hang.
bool Eventually(const std::function<bool()>& condition);

interop::HelloRequest Hello(const std::string& name,
                            interop::HelloRequest::Action action = interop::HelloRequest::GREET);

// Emoji and Chinese, alone and at each offset around the end of Hessian's first string chunk.
std::vector<std::string> AwkwardTexts();

// Payloads that put a message on either side of each length at which Hessian's binaries change
// form, for Java and for us, and one of several megabytes.
std::vector<std::string> AwkwardPayloads();

}  // namespace tandem::test
