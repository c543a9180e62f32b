#include <sched.h>

#include <cstdlib>
#include <fstream>
#include <future>
#include <span>
#include <thread>
#include <vector>

#include "spi/base/buffer.h"
#include "spi/base/busy_poll.h"
#include "spi/base/cpu.h"
#include "spi/base/text.h"
#include "spi/timer/clock_watch.h"
#include "test/support/catch.h"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

// A temporary folder that stands for a machine's /proc and /sys.
class FakeRoot {
 public:
  FakeRoot() {
    std::string pattern = fs::temp_directory_path() / "tandem-cgroup-XXXXXX";
    REQUIRE(mkdtemp(pattern.data()) != nullptr);
    root_ = pattern;
  }
  ~FakeRoot() { fs::remove_all(root_); }

  void Write(const fs::path& file, std::string_view text) const {
    fs::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }
  std::optional<double> Quota() const { return CgroupCpuQuota(root_); }

 private:
  fs::path root_;
};

TEST_CASE("the tightest cgroup v2 quota above the process counts") {
  const FakeRoot root;
  CHECK_FALSE(root.Quota().has_value());
  root.Write("proc/self/mountinfo", "30 1 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  root.Write("proc/self/cgroup", "0::/pod/app");
  root.Write("sys/fs/cgroup/pod/app/cpu.max", "max 100000");
  root.Write("sys/fs/cgroup/other/cpu.max", "1000 100000");
  CHECK_FALSE(root.Quota().has_value());
  root.Write("sys/fs/cgroup/pod/app/cpu.max", "400000 100000");
  CHECK(root.Quota() == 4.0);
  root.Write("sys/fs/cgroup/pod/cpu.max", "150000 100000");
  CHECK(root.Quota() == 1.5);
}

TEST_CASE("a cgroup v1 quota is found from the host and from inside a container") {
  const auto [mounted, folder] = GENERATE(table<std::string, std::string>(
      {{"/", "sys/cpu,cpuacct/docker/1/"}, {"/docker/1", "sys/cpu,cpuacct/"}}));
  const FakeRoot root;
  root.Write("proc/self/mountinfo",
             Cat("cut short\n31 1 0:27 / /sys/cpuset rw - cgroup cgroup rw,cpuset\n32 1 0:28 ",
                 mounted, " /sys/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"));
  root.Write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1\n0::/");
  root.Write(folder + "cpu.cfs_period_us", "100000");
  root.Write(folder + "cpu.cfs_quota_us", "-1");
  CHECK_FALSE(root.Quota().has_value());
  root.Write(folder + "cpu.cfs_quota_us", "50000");
  CHECK(root.Quota() == 0.5);
}

TEST_CASE("affinity to one CPU leaves one usable core") {
  std::future<int> cores = std::async(std::launch::async, [] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof(one), &one) == 0 ? UsableCores() : -1;
  });
  CHECK(cores.get() == 1);
}

TEST_CASE("quoted text is printable, valid UTF-8 and short") {
  CHECK(Quote("中文 é 😀") == "\"中文 é 😀\"");
  CHECK(Quote("a\"b\\c\r\n\x7f") == R"("a\"b\\c\r\n\x7f")");
  CHECK(Quote("\xc0\x80 \xed\xa0\x80 \xe4\xb8") == R"("\xc0\x80 \xed\xa0\x80 \xe4\xb8")");
  CHECK(Quote("\xc2\x9b \xe2\x80\xa8") == R"("\xc2\x9b \xe2\x80\xa8")");
  const std::string start(199, 'a');
  CHECK(Quote(start + "b") == Cat("\"", start, "b\""));
  CHECK(Quote(start + "中") == Cat("\"", start, "\"... (202 bytes)"));
  CHECK(QuoteIfNeeded("-1.5") == "-1.5");
  CHECK(QuoteIfNeeded("a b") == "\"a b\"");
}

TEST_CASE("a buffer takes bytes that were read into its room, and grows with what has come") {
  Buffer buffer;
  buffer.ReserveTowards(/*whole=*/1'000'000, /*more=*/10);
  CHECK(buffer.capacity() == 80);
  buffer.Append("head ");
  const std::span<char> room = buffer.room();
  std::string_view("body").copy(room.data(), 4);
  buffer.Append({room.data(), 4});
  buffer.ReserveTowards(/*whole=*/100, /*more=*/90);
  CHECK(buffer.capacity() == 100);
  CHECK(buffer.view() == "head body");
}

// How many of `waits` it polled in.
int CountPolls(BusyPoll& poll, int waits, bool pays, absl::Duration pause = {}) {
  int polls = 0;
  for (int i = 0; i < waits; ++i) {
    bool looked = false;
    poll.Until([&] {
      looked = true;
      if (!pays) AdvanceClock(absl::Milliseconds(1));
      return pays;
    });
    polls += looked ? 1 : 0;
    AdvanceClock(pause);
  }
  return polls;
}

TEST_CASE("a thread polls only while its waits are frequent and that pays") {
  BusyPoll poll;
  CHECK(CountPolls(poll, 5000, /*pays=*/true, absl::Milliseconds(10)) == 0);
  CountPolls(poll, 5000, /*pays=*/true);
  CHECK(CountPolls(poll, 5000, /*pays=*/true) == (HasCpuToSpare() ? 5000 : 0));
  CHECK(CountPolls(poll, 5000, /*pays=*/false) < 10);
}

TEST_CASE("recycled blocks that other threads freed are never handed out twice") {
  for (const size_t size : {1, 128, 129, 1024, 1025}) {
    std::vector<Buffer> texts;
    for (int round = 0; round < 4; ++round) {
      for (int i = 0; i < 1000; ++i) texts.emplace_back(std::string(size, static_cast<char>(i)));
      int intact = 0;
      std::thread([&] {
        for (int i = 0; i < 1000; ++i)
          intact += texts[i].view() == std::string(size, static_cast<char>(i)) ? 1 : 0;
        texts.clear();
      }).join();
      CHECK(intact == 1000);
    }
  }
}

}  // namespace
}  // namespace tandem::test
