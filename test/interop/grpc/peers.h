#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "grpc/testing/test.tandem.h"
#include "tandem/tandem.h"
#include "test/support/subprocess.h"

namespace tandem::test {

inline constexpr int kLargeRequest = 271828;
inline constexpr int kLargeReply = 314159;
inline constexpr const char* kEchoedHeader = "x-grpc-test-echo-initial";
inline constexpr const char* kEchoedTrailer = "x-grpc-test-echo-trailing-bin";
// One of the names in gRPC's test certificate.
inline constexpr const char* kServerName = "foo.test.google.fr";

// A program that takes a command a line and answers each with a line.
// Owner: the test, or a static variable for the JVM, which takes seconds to start.
// Threads: the test's.
class Peer {
 public:
  // The program in java/src.
  static Peer& Java();
  // http2_server.py, playing one case.
  static Peer Scripted(const std::string& name);

  // Each fails the test if no such answer comes.
  std::string Ask(const std::string& command);
  int AskForNumber(const std::string& command);

 private:
  explicit Peer(std::vector<std::string> arguments);

  std::unique_ptr<Subprocess> process_;
};

// Exports our implementation of grpc.testing.TestService and returns its port.
int ExportTestService(Application& app, bool tls);
// The port of gRPC's official server, which is started on first use.
int OfficialServer(bool tls);

// A consumer's URL for a server on loopback. Its timeout only catches a hang.
std::string UrlOf(int port, const std::string& parameters = "");
// The parameters that make a consumer trust gRPC's test certificate.
std::string TrustTestCertificate();

// The request of the case large_unary, and a check of its reply.
grpc::testing::SimpleRequest LargeRequest();
void CheckLargeReply(const absl::StatusOr<grpc::testing::SimpleResponse>& reply);

// Polls for what another process brings about unannounced. False means a hang.
bool Eventually(const std::function<bool()>& condition);

}  // namespace tandem::test
