// `tandem top`.

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/cli/admin_client.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "framework/cli/frame.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

constexpr const char* kFooter = R"(Example:
  tandem top 127.0.0.1:22222

Rates and percentiles are those of the last interval. WAIT is the time from a
call's arrival until it has a thread, and RUN the time from there to its reply.
A limit with `?` is what was passed to a custom pool that reports none.
`q` or Ctrl-C leaves. If the output is not a terminal, it prints one frame.

Exit codes: 0 done; 1 the token's file cannot be read; 2 wrong usage; 4 the admin
port cannot be reached; 5 it answered with an error.)";

// The terminal's second screen, with long lines cut off and keys read as they are pressed.
// Owner: a local variable, which gives the terminal back. Threads: the main one.
class Screen {
 public:
  Screen() : reads_keys_(tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    // The keys that suspend and quit would leave the shell on this screen.
    keys.c_cc[VSUSP] = keys.c_cc[VQUIT] = _POSIX_VDISABLE;
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    WriteStandardOutput("\x1b[?1049h\x1b[?25l\x1b[?7l").IgnoreError();
  }
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() {
    WriteStandardOutput("\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l").IgnoreError();
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  static bool IsAvailable() {
    const char* kind = secure_getenv("TERM");
    return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
  }

  static Frame::Size Size() {
    winsize size{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row <= 1) return {80, 24};
    return {size.ws_col, size.ws_row};
  }

  static absl::Status Draw(const std::string& text) {
    std::vector<std::string> lines = absl::StrSplit(text, '\n');
    lines.resize(std::min(lines.size(), Size().lines));
    return WriteStandardOutput(
        Cat("\x1b[m\x1b[H\x1b[K", absl::StrJoin(lines, "\n\x1b[K"), "\x1b[J"));
  }

  // False if the user wants to leave.
  bool Pause(absl::Duration time) const {
    for (const Deadline end = After(time); !Interrupted() && Clock::now() < end;) {
      pollfd keys{.fd = reads_keys_ ? STDIN_FILENO : -1, .events = POLLIN, .revents = 0};
      char key = 0;
      if (poll(&keys, 1, 50) > 0 && (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')) return false;
    }
    return !Interrupted();
  }

 private:
  termios before_{};
  const bool reads_keys_;
};

class Top final : public Command {
 public:
  Usage Describe() override {
    std::vector<Option> options = {
        {"admin", "The admin port", &address_, "HOST:PORT", true},
        {"--once", "Print one plain frame, after one interval", &once_, ""},
        {"-i,--interval", "The time between frames (default: 1s)", &interval_, "TIME"}};
    for (Option& option : admin_.Options()) options.push_back(std::move(option));
    return {"top", "Watch an application's health, incidents, pools and methods", kFooter,
            std::move(options), &json_};
  }

  absl::StatusOr<ExitCode> Run() override {
    TANDEM_ASSIGN_OR_RETURN(const absl::Duration interval,
                            ParseTime("--interval", interval_, absl::Seconds(1)));
    TANDEM_RETURN_IF_ERROR(admin_.Prepare(address_));
    TANDEM_ASSIGN_OR_RETURN(AdminStatus first, admin_.GetStatus());
    const bool live = !once_ && !json_ && Screen::IsAvailable();
    TANDEM_RETURN_IF_ERROR(live ? Watch(std::move(first), interval) : PrintOnce(first, interval));
    return ExitCode::kDone;
  }

 private:
  absl::Status PrintOnce(const AdminStatus& first, absl::Duration interval) const {
    absl::SleepFor(interval);
    TANDEM_ASSIGN_OR_RETURN(const AdminStatus second, admin_.GetStatus());
    const Frame frame(first, second);
    return WriteStandardOutput(json_ ? frame.ToJson() : frame.ToText());
  }

  // An application that does not answer may be restarting, so the last frame stays.
  absl::Status Watch(AdminStatus last, absl::Duration interval) const {
    CatchInterrupts();
    const Screen screen;
    Frame frame({}, last);
    std::string trouble;
    while (true) {
      Frame::Size size = Screen::Size();
      if (!trouble.empty()) --size.lines;
      TANDEM_RETURN_IF_ERROR(Screen::Draw(Cat(trouble, frame.ToScreen(size))));
      if (!screen.Pause(interval)) return absl::OkStatus();
      if (absl::StatusOr<AdminStatus> now = admin_.GetStatus(); now.ok()) {
        frame = Frame(last, *now);
        last = *std::move(now);
        trouble.clear();
      } else {
        trouble = Cat("Stale: ", Cell::Text(StdView(now.status().message())).text, "\n");
      }
    }
  }

  AdminClient admin_;
  std::string address_;
  std::string interval_;
  bool once_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeTop() { return std::make_unique<Top>(); }

}  // namespace tandem::cli
