// `tandem top`.

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "framework/cli/admin_client.h"
#include "framework/cli/command.h"
#include "framework/cli/console.h"
#include "framework/cli/files.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::cli {
namespace {

constexpr const char* kFooter = R"(Example:
  tandem top 127.0.0.1:22222

Rates and percentiles are those of the last interval. WAIT is the time from a
call's arrival until it has a thread, and RUN the time from there to its reply.
`q` or Ctrl-C leaves. If the output is not a terminal, it prints one frame.

Exit codes: 0 done; 1 the token's file cannot be read; 2 wrong usage; 4 the admin
port cannot be reached; 5 it answered with an error.)";

uint64_t Growth(uint64_t before, uint64_t now) { return now >= before ? now - before : now; }

// Among the samples that a histogram has gained, taking them as evenly spread in each bucket.
Cell Quantile(const std::vector<double>& bounds, const std::vector<uint64_t>& before,
              std::vector<uint64_t> counts, double share) {
  for (size_t i = 0; i < std::min(counts.size(), before.size()); ++i) {
    counts[i] = Growth(before[i], counts[i]);
  }
  double rank = share * std::accumulate(counts.begin(), counts.end(), 0.0);
  for (size_t i = 0; i < counts.size() && !bounds.empty(); ++i) {
    const auto count = static_cast<double>(counts[i]);
    if (count == 0 || rank > count) {
      rank -= count;
    } else if (i == bounds.size()) {
      Cell cell = Cell::Millis(bounds.back());
      cell.text = Cat(">", cell.text);
      return cell;
    } else {
      const double low = i > 0 ? bounds[i - 1] : 0;
      return Cell::Millis(low + (bounds[i] - low) * rank / count);
    }
  }
  return Cell::Millis(std::nullopt);
}

// What is so in one status, and what has happened since an earlier one. A value type.
class Frame {
 public:
  // With an empty `before`, or one of another process, the interval is all of the uptime.
  Frame(const AdminStatus& before, const AdminStatus& now) {
    const AdminStatus birth;
    const bool follows = before.pid == now.pid && before.uptime_ms < now.uptime_ms;
    const AdminStatus& base = follows ? before : birth;
    interval_ms_ = now.uptime_ms - base.uptime_ms;
    AddHeading(now);
    AddPools(base, now);
    AddMethods(base, now);
    AddHolders(now);
    AddOldest(now);
    AddExhaustions(now);
  }

  std::string ToJson() const {
    JsonMembers members = facts_;
    for (const Section& section : sections_) {
      members.emplace_back(section.key, section.table.ToJson());
    }
    return Cat(JsonObject(members), "\n");
  }

  // Shortens the longest tables until it fits in `height` lines, as far as that can be done.
  std::string ToText(size_t height, bool styled) const {
    std::vector<size_t> rows;
    size_t lines = 1;
    for (const Section& section : sections_) {
      rows.push_back(std::min(section.table.size(), section.most_rows));
      if (rows.back() > 0) lines += rows.back() + 2;
    }
    for (; lines > height && std::ranges::max(rows) > 2; --lines) --*std::ranges::max_element(rows);
    std::string text = heading_;
    for (size_t i = 0; i < sections_.size(); ++i) {
      if (rows[i] == 0) continue;
      const std::string table = sections_[i].table.ToText(rows[i]);
      const size_t titles = table.find('\n');
      text += styled ? Cat("\n\x1b[7m", table.substr(0, titles), "\x1b[m", table.substr(titles))
                     : Cat("\n", table);
    }
    return text;
  }

 private:
  struct Section {
    std::string key;
    Table table;
    size_t most_rows = SIZE_MAX;
  };

  Cell Rate(uint64_t before, uint64_t now) const {
    return Cell::Real(static_cast<double>(Growth(before, now)) * 1000 / interval_ms_);
  }

  void AddHeading(const AdminStatus& now) {
    const Cell name = Cell::Text(now.application);
    const Cell state = Cell::Text(now.stopping ? "stopping" : now.online ? "online" : "offline");
    const absl::Duration uptime = absl::Trunc(absl::Milliseconds(now.uptime_ms), absl::Seconds(1));
    heading_ =
        Cat(name.text, "  pid ", now.pid, "  up ", absl::FormatDuration(uptime), "  ", state.text,
            "  ", now.running_total, " running  rates over ", Cell::Millis(interval_ms_).text);
    Table registries({{"", "address"}, {"", "connected"}});
    for (const auto& [address, connected] : now.registries) {
      registries.Add({Cell::Text(address), Cell::Flag(connected)});
      if (!connected) heading_ += Cat("  ", Cell::Text(address).text, " is unavailable");
    }
    heading_ += '\n';
    facts_ = {{"application", name.json},
              {"pid", Cat(now.pid)},
              {"uptime_ms", Cell::Millis(now.uptime_ms).json},
              {"interval_ms", Cell::Millis(interval_ms_).json},
              {"state", state.json},
              {"running_total", Cat(now.running_total)},
              {"registries", registries.ToJson()}};
  }

  void AddPools(const AdminStatus& base, const AdminStatus& now) {
    std::map<std::string, AdminStatus::Pool> before;
    for (const AdminStatus::Pool& pool : base.pools) before[pool.name] = pool;
    std::vector<AdminStatus::Pool> pools = now.pools;
    std::ranges::sort(pools, std::greater(), [&](const AdminStatus::Pool& pool) {
      return std::tuple(Growth(before[pool.name].refused, pool.refused), pool.busy, pool.name);
    });
    Table table({{"POOL", "name"},
                 {"TYPE", "threadpool"},
                 {"BUSY", "busy"},
                 {"THREADS", "threads"},
                 {"WAITING", "waiting"},
                 {"QUEUES", "queues"},
                 {"DONE/S", "completed_rate"},
                 {"REFUSED/S", "refused_rate"},
                 {"REFUSED", "refused"}});
    const auto setting = [](const std::string& text) {
      int64_t number = 0;
      if (!absl::SimpleAtoi(text, &number)) return Cell::Real(std::nullopt);
      return Cell{Cat(number), Cat(number), true};
    };
    for (const AdminStatus::Pool& pool : pools) {
      const AdminStatus::Pool& old = before[pool.name];
      table.Add({Cell::Text(pool.name), Cell::Text(pool.type), Cell::Count(pool.busy),
                 setting(pool.most_threads), Cell::Count(pool.waiting), setting(pool.queues),
                 Rate(old.completed, pool.completed), Rate(old.refused, pool.refused),
                 Cell::Count(pool.refused)});
    }
    sections_.push_back({"pools", std::move(table)});
  }

  // The names come last in these tables, where a narrow terminal cuts off the least.
  void AddMethods(const AdminStatus& base, const AdminStatus& now) {
    using Method = AdminStatus::Method;
    const auto key = [](const Method& m) { return std::tuple(m.side, m.service, m.name, m.pool); };
    std::map<decltype(key(Method())), Method> before;
    for (const Method& method : base.methods) before[key(method)] = method;
    std::vector<Method> methods = now.methods;
    std::ranges::sort(methods, std::greater(), [&](const Method& method) {
      return std::tuple(method.in_progress, Growth(before[key(method)].ended, method.ended),
                        method.ended + method.refused, key(method));
    });
    Table table({{"METHOD", "method"},
                 {"ACTIVE", "in_progress"},
                 {"CALLS/S", "rate"},
                 {"FAILED/S", "failed_rate"},
                 {"REFUSED/S", "refused_rate"},
                 {"", "expired_rate"},
                 {"WAIT P99", "wait_p99_ms"},
                 {"RUN P50", "run_p50_ms"},
                 {"RUN P99", "run_p99_ms"},
                 {"SIDE", "side"},
                 {"SERVICE", "service"},
                 {"RUNS ON", "pool"}});
    for (const Method& method : methods) {
      const Method& old = before[key(method)];
      table.Add({Cell::Text(method.name), Cell::Count(method.in_progress),
                 Rate(old.ended, method.ended), Rate(old.failed, method.failed),
                 Rate(old.refused, method.refused), Rate(old.expired, method.expired),
                 Quantile(now.bounds_ms, old.wait, method.wait, 0.99),
                 Quantile(now.bounds_ms, old.run, method.run, 0.5),
                 Quantile(now.bounds_ms, old.run, method.run, 0.99), Cell::Text(method.side),
                 Cell::Text(method.service), Cell::Text(method.pool)});
    }
    sections_.push_back({"methods", std::move(table)});
  }

  void AddHolders(const AdminStatus& now) {
    struct Holder {
      const AdminStatus::Call* oldest;
      uint64_t threads;
    };
    std::vector<Holder> holders;
    for (const AdminStatus::Call& call : now.running) {
      if (call.thread == 0) continue;
      auto holder = std::ranges::find_if(holders, [&](const Holder& each) {
        return each.oldest->method == call.method && each.oldest->service == call.service &&
               each.oldest->pool == call.pool;
      });
      if (holder == holders.end()) holder = holders.insert(holder, {&call, 0});
      ++holder->threads;
    }
    std::ranges::sort(holders, std::greater(), &Holder::threads);
    Table table({{"HOLDING THREADS", "method"},
                 {"THREADS", "threads"},
                 {"OLDEST", "oldest_ms"},
                 {"POOL", "pool"},
                 {"SERVICE", "service"}});
    for (const auto& [oldest, threads] : holders) {
      Cell count = Cell::Count(threads);
      if (now.running_total > now.running.size()) count.text += '+';
      table.Add({Cell::Text(oldest->method), count, Cell::Millis(oldest->age_ms),
                 Cell::Text(oldest->pool), Cell::Text(oldest->service)});
    }
    sections_.push_back({"holders", std::move(table)});
  }

  void AddOldest(const AdminStatus& now) {
    Table table({{"OLDEST CALLS", "method"},
                 {"AGE", "age_ms"},
                 {"THREAD", "thread"},
                 {"POOL", "pool"},
                 {"SERVICE", "service"}});
    for (const AdminStatus::Call& call : now.running) {
      table.Add({Cell::Text(call.method), Cell::Millis(call.age_ms),
                 call.thread != 0 ? Cell::Count(call.thread) : Cell::Real(std::nullopt),
                 Cell::Text(call.pool), Cell::Text(call.service)});
    }
    sections_.push_back({"running", std::move(table), 6});
  }

  void AddExhaustions(const AdminStatus& now) {
    std::vector<AdminStatus::Exhaustion> episodes = now.exhaustions;
    std::ranges::sort(episodes, {}, &AdminStatus::Exhaustion::ago_ms);
    Table table({{"EXHAUSTED", "pool"},
                 {"AGO", "ago_ms"},
                 {"HELD BY", "method"},
                 {"THREADS", "threads"},
                 {"SERVICE", "service"}});
    for (const AdminStatus::Exhaustion& episode : episodes) {
      table.Add({Cell::Text(episode.pool), Cell::Millis(episode.ago_ms), Cell::Text(episode.method),
                 Cell::Count(episode.threads), Cell::Text(episode.service)});
    }
    sections_.push_back({"exhaustions", std::move(table), 4});
  }

  double interval_ms_ = 0;
  std::string heading_;
  JsonMembers facts_;
  std::vector<Section> sections_;
};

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
    WriteStandardOutput("\x1b[?7h\x1b[?25h\x1b[?1049l").IgnoreError();
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  static bool IsAvailable() {
    const char* kind = secure_getenv("TERM");
    return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
  }

  static size_t Height() {
    winsize size{};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row : 24;
  }

  static absl::Status Draw(const std::string& text) {
    std::vector<std::string> lines = absl::StrSplit(text, '\n');
    lines.resize(std::min(lines.size(), Height()));
    return WriteStandardOutput(Cat("\x1b[H\x1b[K", absl::StrJoin(lines, "\n\x1b[K"), "\x1b[J"));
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
    return {"top", "Watch an application's pools, methods and running calls", kFooter,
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
    return WriteStandardOutput(json_ ? frame.ToJson() : frame.ToText(SIZE_MAX, /*styled=*/false));
  }

  // An application that does not answer may be restarting, so the last frame stays.
  absl::Status Watch(AdminStatus last, absl::Duration interval) const {
    CatchInterrupts();
    const Screen screen;
    Frame frame({}, last);
    std::string trouble;
    while (true) {
      const size_t height = Screen::Height() - (trouble.empty() ? 0 : 1);
      TANDEM_RETURN_IF_ERROR(Screen::Draw(Cat(trouble, frame.ToText(height, /*styled=*/true))));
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
