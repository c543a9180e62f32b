#include "test/interop/java_peer.h"

#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>

#include "absl/strings/numbers.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

std::string Setting(const char* name) {
  const char* const value = std::getenv(name);
  if (value != nullptr) return value;
  FAIL(name << " is not set; run this test through `meson test`");
  return {};
}

}  // namespace

JavaPeer::JavaPeer(const std::string& program)
    : process_(Must(Subprocess::Start({Setting("INTEROP_JAVA"), "@" + Setting("INTEROP_ARGUMENTS"),
                                       "org.example.interop." + program},
                                      {"DUBBO_IP_TO_BIND=loopback"}))) {}

std::string JavaPeer::Ask(const std::string& command) {
  if (const absl::Status status = process_->WriteLine(command); !status.ok()) FAIL(status);
  return Must(process_->ReadLine());
}

void JavaPeer::Do(const std::string& command) {
  if (const std::string answer = Ask(command); answer != "ok") FAIL(answer);
}

std::string JavaPeer::AskForNumber(const std::string& command) {
  std::string answer = Ask(command);
  if (int number = 0; !absl::SimpleAtoi(answer, &number)) FAIL(answer);
  return answer;
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

interop::HelloRequest Hello(const std::string& name, interop::HelloRequest::Action action) {
  interop::HelloRequest request;
  request.set_name(name);
  request.set_action(action);
  return request;
}

std::vector<std::string> AwkwardTexts() {
  std::vector<std::string> texts = {"😀", "你好, wörld 😀😀!", std::string("a\0b", 3)};
  for (size_t before = 32763; before <= 32769; ++before) {
    texts.push_back(std::string(before, 'x') + "😀汉😀");
  }
  std::string& long_text = texts.emplace_back();
  for (int i = 0; i < 25'000; ++i) long_text += "汉😀";
  return texts;
}

std::vector<std::string> AwkwardPayloads() {
  std::vector<size_t> sizes = {5'000'000};
  for (const size_t boundary : {16, 1024, 8192, 65535}) {
    for (size_t size = boundary - 10; size <= boundary; ++size) sizes.push_back(size);
  }
  std::minstd_rand random(1);
  std::vector<std::string> payloads;
  for (const size_t size : sizes) {
    for (char& byte : payloads.emplace_back(size, '\0')) byte = static_cast<char>(random());
  }
  return payloads;
}

}  // namespace tandem::test
