#include "spi/log/logger.h"

#include <pthread.h>
#include <spdlog/async_logger.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>

#include "spi/base/thread_set.h"

namespace tandem {
namespace {

// Indexed by LogLevel.
constexpr std::array kSpdlogLevels = {spdlog::level::debug, spdlog::level::info,
                                      spdlog::level::warn, spdlog::level::err};

// Hands lines to the application's LogSink. Only the logging thread touches it.
class CallbackSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit CallbackSink(LogSink sink) : sink_(std::move(sink)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level = std::ranges::find(kSpdlogLevels, message.level) - kSpdlogLevels.begin();
    try {
      sink_(static_cast<LogLevel>(level), {message.payload.data(), message.payload.size()});
    } catch (...) {  // NOLINT(bugprone-empty-catch): the log is where it would be reported.
    }
  }
  void flush_() override {}

  LogSink sink_;
};

// On a logging thread, the sink that it serves.
thread_local const spdlog::sinks::sink* served_sink = nullptr;

}  // namespace

struct Logger::State {
  bool OnLoggingThread() const { return served_sink == sink.get(); }

  // False if the system has no thread to give.
  bool Start() {
    try {
      thread =
          std::make_shared<spdlog::details::thread_pool>(kMaxQueuedLines, 1, [served = sink.get()] {
            pthread_setname_np(pthread_self(), "tandem-log");
            served_sink = served;
          });
    } catch (const std::system_error&) {
      return false;
    }
    queue = std::make_shared<spdlog::async_logger>(name, sink, thread,
                                                   spdlog::async_overflow_policy::overrun_oldest);
    queue->set_level(spdlog::level::debug);
    return true;
  }

  // Drains the queue and joins the thread.
  void Stop() {
    std::call_once(stopped, [this] {
      {
        const std::lock_guard lock(mu);
        open = false;
      }
      thread.reset();
    });
  }

  std::string name;
  spdlog::sink_ptr sink;
  std::shared_ptr<spdlog::async_logger> queue;
  std::shared_ptr<spdlog::details::thread_pool> thread;
  std::once_flag stopped;

  // Held while a line is queued, since spdlog shares `thread` with the writer for that long, and
  // its last owner waits for the sink.
  std::mutex mu;
  bool open = true;                                     // guarded by mu
  std::chrono::steady_clock::time_point noisy_until{};  // guarded by mu
  int noisy_written = 0;                                // guarded by mu
  std::atomic<uint64_t> noisy_left_out = 0;
};

Logger::Logger(std::string_view name, LogLevel level, LogSink sink)
    : level_(level), state_(std::make_unique<State>()) {
  if (sink) {
    state_->sink = std::make_shared<CallbackSink>(std::move(sink));
  } else {
    state_->sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
    state_->sink->set_pattern("%Y-%m-%d %H:%M:%S.%e %l [%n] %v");
  }
  state_->name = OneLine(name, kMaxLineBytes);
  state_->Start();
}

Logger::~Logger() {
  Close();
  if (!state_->OnLoggingThread()) return;
  // The sink let go of the last reference, and a thread cannot join itself. If no other can be had,
  // it stays behind.
  ThreadSet()
      .Start([state = state_.release()] { std::unique_ptr<State>(state)->Stop(); })
      .IgnoreError();
}

void Logger::Write(LogLevel level, std::string_view line) {
  if (level < level_ || level == LogLevel::kOff) return;
  const std::string text = OneLine(line, kMaxLineBytes);
  const std::lock_guard lock(state_->mu);
  if (!state_->open || (state_->queue == nullptr && !state_->Start())) return;
  state_->queue->log(kSpdlogLevels[static_cast<size_t>(level)], spdlog::string_view_t(text));
}

void Logger::Close() {
  if (state_->OnLoggingThread()) {
    state_->sink->set_level(spdlog::level::off);
  } else {
    state_->Stop();
  }
}

bool Logger::InsideSink() { return served_sink != nullptr; }

bool Logger::AdmitNoisy() {
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(state_->mu);
  if (now >= state_->noisy_until) {
    state_->noisy_until = now + std::chrono::seconds(1);
    state_->noisy_written = 0;
  }
  if (state_->noisy_written == kNoisyLinesPerSecond) {
    ++state_->noisy_left_out;
    return false;
  }
  ++state_->noisy_written;
  return true;
}

void Logger::WriteNoisy(std::string_view line) {
  // The count goes first, where cutting a long line cannot lose it.
  const uint64_t left_out = state_->noisy_left_out.exchange(0);
  Write(LogLevel::kWarning,
        left_out == 0 ? Cat(line) : Cat("(", left_out, " earlier warnings left out) ", line));
}

}  // namespace tandem
