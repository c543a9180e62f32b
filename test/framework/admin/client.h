#pragma once

// What an operator's tools do with an admin port on 127.0.0.1.

#include <cmath>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "spi/base/text.h"
#include "test/support/catch.h"
#include "test/support/raw_socket.h"
#include "test/support/subprocess.h"

namespace tandem::test {

struct Answer {
  int status = 0;
  std::string head;
  std::string body;
};

inline Answer ReadAnswer(const RawSocket& socket, bool has_body = true) {
  Answer answer;
  while (!answer.head.ends_with("\r\n\r\n")) answer.head += socket.Read(1);
  answer.status = std::stoi(answer.head.substr(9));
  constexpr std::string_view kLength = "content-length: ";
  if (has_body) {
    answer.body =
        socket.Read(std::stoi(answer.head.substr(answer.head.find(kLength) + kLength.size())));
  }
  return answer;
}

// `line` is like "GET /live", and `headers` are whole lines. They get a Host if they lack one.
inline std::string Http(std::string_view line, std::string_view headers = {},
                        std::string_view body = {}) {
  const bool has_host = headers.find("Host:") != std::string_view::npos;
  return Cat(line, " HTTP/1.1\r\n", has_host ? "" : "Host: 127.0.0.1:1\r\n", headers,
             "Content-Length: ", body.size(), "\r\n\r\n", body);
}

inline constexpr std::string_view kJson = "Content-Type: application/json\r\n";

// Each request has a connection of its own.
class AdminClient {
 public:
  explicit AdminClient(const std::string& address)
      : port_(std::stoi(address.substr(address.rfind(':') + 1))) {}

  RawSocket Send(std::string_view bytes) const {
    RawSocket socket = RawSocket::Connect(port_);
    socket.Write(bytes);
    return socket;
  }
  Answer Ask(std::string_view bytes) const { return ReadAnswer(Send(bytes)); }
  Answer Get(std::string_view path, std::string_view headers = {}) const {
    return Ask(Http(Cat("GET ", path), headers));
  }
  Answer Post(std::string_view path, std::string_view body = {},
              std::string_view headers = {}) const {
    return Ask(Http(Cat("POST ", path), Cat(kJson, headers), body));
  }
  std::string Scrape() const { return Get("/metrics").body; }

 private:
  int port_;
};

// The sum of the series of `name` whose line has every one of `parts`. NaN if there is none.
inline double Value(const std::string& metrics, const std::string& name,
                    std::initializer_list<std::string> parts = {}) {
  double sum = NAN;
  const std::string start = name + "{";
  for (const absl::string_view line : absl::StrSplit(metrics, '\n')) {
    bool matches = absl::StartsWith(line, start);
    for (const std::string& part : parts) matches = matches && absl::StrContains(line, part);
    if (!matches) continue;
    sum = (std::isnan(sum) ? 0 : sum) + std::stod(std::string(line.substr(line.rfind(' '))));
  }
  return sum;
}

// What promtool says of the names that Dubbo chose.
inline bool IsAboutDubbosName(absl::string_view line) {
  const std::string remark =
      absl::StrReplaceAll(line, {{"dubbo_provider_", "S_"}, {"dubbo_consumer_", "S_"}});
  for (const char* known : {
           R"(S_qps_total non-counter metrics should not have "_total" suffix)",
           R"(S_requests_processing_total non-counter metrics should not have "_total" suffix)",
           "S_rt_milliseconds_histogram_seconds metric name should not include type 'histogram'",
           "S_rt_milliseconds_sum non-histogram and non-summary metrics",
           "dubbo_thread_pool_reject_thread_count non-histogram and non-summary metrics",
           "dubbo_thread_pool_thread_count non-histogram and non-summary metrics",
       }) {
    if (remark.starts_with(known)) return true;
  }
  return remark.starts_with("S_rt_") &&
         remark.ends_with(R"(use base unit "seconds" instead of "milliseconds")");
}

// promtool must parse `metrics`, and may find fault only with names that Dubbo chose.
inline void CheckWithPromtool(const std::string& metrics) {
  const char* promtool = secure_getenv("PROMTOOL");
  REQUIRE(promtool != nullptr);
  const auto child =
      Must(Subprocess::Start({"sh", "-c", R"(exec "$0" check metrics 2>&1)", promtool}));
  REQUIRE_OK(child->WriteLine(metrics));
  child->CloseInput();
  const std::string remarks = Must(child->ReadToEnd());
  for (const absl::string_view line : absl::StrSplit(remarks, '\n', absl::SkipEmpty())) {
    if (!IsAboutDubbosName(line)) FAIL_CHECK(line);
  }
  constexpr int kOnlyRemarks = 3;
  CHECK(Must(child->Wait()) == kOnlyRemarks);
}

}  // namespace tandem::test
