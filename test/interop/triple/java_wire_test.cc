// How Apache Dubbo departs from gRPC where only a scripted peer can show it. Our code allows for
// each of these, so a release that differs deserves a look.

#include <chrono>
#include <future>
#include <thread>

#include "test/interop/triple/peers.h"
#include "test/support/raw_socket.h"

namespace tandem::test {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

enum FrameType : char { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4 };
constexpr char kEndStream = 1;
constexpr char kEndHeaders = 4;

std::string BigEndian(size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string Frame(FrameType type, char flags, size_t stream, const std::string& payload) {
  return BigEndian(payload.size()).substr(1) + static_cast<char>(type) + flags + BigEndian(stream) +
         payload;
}

// HPACK's plainest form, for names and values under 127 bytes.
std::string HeaderBlock(const Fields& fields) {
  std::string block;
  for (const auto& [name, value] : fields) {
    block += '\0';
    block += static_cast<char>(name.size()) + name;
    block += static_cast<char>(value.size()) + value;
  }
  return block;
}

// One call to Java's generated provider.
class RawCall {
 public:
  explicit RawCall(const std::string& method, const Fields& more = {}, const Note& request = {}) {
    const std::string headers = HeaderBlock({{":method", "POST"},
                                             {":scheme", "http"},
                                             {":authority", "loopback"},
                                             {":path", "/interop.triple.Relay/" + method},
                                             {"content-type", "application/grpc"}});
    const std::string message = request.SerializeAsString();
    socket_.Write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + Frame(kSettings, 0, 0, "") +
                  Frame(kHeaders, kEndHeaders, 1, headers + HeaderBlock(more)) +
                  Frame(kData, kEndStream, 1, '\0' + BigEndian(message.size()) + message));
  }

  std::string AwaitAnswer() {
    REQUIRE(Eventually([&] { return Has("grpc-status").match(frames_.Of("OUTBOUND HEADERS")); }));
    return frames_.Of("OUTBOUND");
  }

 private:
  Frames frames_{JavaProvider(), SharedPort().number};
  RawSocket socket_ = RawSocket::Connect(std::stoi(SharedPort().number));
};

TEST_CASE("Java's generated provider takes a method's name as the proto file spells it") {
  CHECK_THAT(RawCall("Say").AwaitAnswer(),
             Has("grpc-status: 0") && Has("INITIAL_WINDOW_SIZE=8388608") &&
                 Has("MAX_FRAME_SIZE=8388608") && Has("MAX_HEADER_LIST_SIZE=32768"));
  CHECK_THAT(RawCall("SayAsync").AwaitAnswer(), Has("grpc-status: 0"));
  CHECK_THAT(RawCall("say").AwaitAnswer(), Has("grpc-status: 2"));
  CHECK_THAT(RawCall("Missing").AwaitAnswer(), Has("grpc-status: 2"));
}

TEST_CASE("Java's provider calls an unsupported encoding UNKNOWN") {
  CHECK_THAT(RawCall("Say", {{"grpc-encoding", "deflate"}}).AwaitAnswer(), Has("grpc-status: 2"));
}

TEST_CASE("Java's provider drops a late reply, and calls that UNKNOWN") {
  const int before = SharedPort().Handled();
  RawCall call("Say", {{"grpc-timeout", "20m"}}, Text("x", Note::BLOCK));
  REQUIRE(Eventually([&] { return SharedPort().Handled() > before; }));
  // Java's clock cannot be moved.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  SharedPort().Release();
  CHECK_THAT(call.AwaitAnswer(), Has("grpc-status: 2") && !Has("OUTBOUND DATA"));
}

// What a Java consumer makes of `answer` to its first call, which is on stream 3.
Outcome OutcomeOf(const std::string& answer) {
  const RawListener listener;
  const std::string port = std::to_string(listener.port());
  Frames frames(JavaConsumer(), port);
  std::future<RawSocket> accepted = std::async(std::launch::async, [&] {
    RawSocket socket = listener.Accept();
    socket.Write(Frame(kSettings, 0, 0, ""));
    return socket;
  });
  const JavaReference java("Relay", port, "retries=2&timeout=3000");
  const RawSocket socket = accepted.get();
  java.Start(OrderOf("say", {Note()}));
  REQUIRE(Eventually([&] { return frames.Count("OUTBOUND DATA") > 0; }));
  socket.Write(answer);
  const Outcome outcome = JavaReference::Finish();
  CHECK(frames.Count("OUTBOUND HEADERS") == 1);
  return outcome;
}

Outcome OutcomeOfHeaders(const Fields& fields) {
  return OutcomeOf(Frame(kHeaders, kEndHeaders | kEndStream, 3, HeaderBlock(fields)));
}

TEST_CASE("Java's consumer calls a refused stream cancelled, and does not retry it") {
  constexpr size_t kRefusedStream = 7;
  CHECK(OutcomeOf(Frame(kReset, 0, 3, BigEndian(kRefusedStream))).code() == 1);
}

TEST_CASE("Java's consumer reads a plus in an error's text as a space") {
  const Outcome outcome = OutcomeOfHeaders({{":status", "200"},
                                            {"content-type", "application/grpc"},
                                            {"grpc-status", "5"},
                                            {"grpc-message", "a+b"}});
  CHECK(outcome.description() == "a b");
}

TEST_CASE("Java's consumer maps an HTTP status that comes without gRPC's") {
  CHECK(OutcomeOfHeaders({{":status", "503"}}).code() == 14);
  CHECK(OutcomeOfHeaders({{":status", "404"}}).code() == 12);
}

}  // namespace
}  // namespace tandem::test
