#include "framework/discovery/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "spi/base/clock.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"

namespace tandem::discovery {
namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr off_t kMaxBytes = off_t{256} * 1024 * 1024;

absl::Status Corrupt() { return absl::DataLossError("it is corrupt"); }
absl::Status NotAFile() { return absl::FailedPreconditionError("it is not a regular file"); }

absl::StatusOr<std::string> ReadAll(int fd) {
  struct stat about{};
  if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode)) return NotAFile();
  if (about.st_size > kMaxBytes) return absl::DataLossError("it is larger than 256 MiB");
  std::string text(static_cast<size_t>(about.st_size), '\0');
  for (size_t done = 0; done < text.size();) {
    const ssize_t size = read(fd, &text[done], text.size() - done);
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return absl::DataLossError("it cannot be read to its end");
    done += static_cast<size_t>(size);
  }
  return text;
}

bool WriteAll(int fd, std::string_view text) {
  while (!text.empty()) {
    const ssize_t size = write(fd, text.data(), text.size());
    if (size < 0 && errno != EINTR) return false;
    if (size > 0) text.remove_prefix(static_cast<size_t>(size));
  }
  return fsync(fd) == 0;
}

// Makes the folder of `path`, and returns a descriptor that locks it against other writers.
int LockFolderOf(const std::string& path) {
  for (size_t end = path.find('/', 1); end != std::string::npos; end = path.find('/', end + 1)) {
    mkdir(path.substr(0, end).c_str(), 0700);
  }
  const int fd = open(std::filesystem::path(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
  // One that is frozen with the lock must not stop the others, which then merely race.
  for (int tries = 0; tries < 100 && fd >= 0; ++tries) {
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) break;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return fd;
}

// A reader sees the old file or the new one, even after a crash. Tokens make it private.
absl::Status ReplaceFile(const std::string& path, std::string_view text) {
  struct stat about{};
  if (stat(path.c_str(), &about) == 0 && !S_ISREG(about.st_mode)) return NotAFile();
  std::string temporary = path + ".XXXXXX";
  const int fd = mkostemp(temporary.data(), O_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot create it");
  absl::Status status;
  if (!WriteAll(fd, text) || std::rename(temporary.c_str(), path.c_str()) != 0) {
    status = absl::ErrnoToStatus(errno, "cannot write it");
    unlink(temporary.c_str());
  }
  close(fd);
  return status;
}

}  // namespace

Cache::~Cache() {
  {
    const std::lock_guard lock(mu_);
    stopping_ = true;
    wake_.notify_all();
  }
  writer_.Join(kNever);
}

absl::StatusOr<Cache::Content> Cache::Read() const {
  const int fd = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0 && errno == ENOENT) return Content();
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  const absl::StatusOr<std::string> text = ReadAll(fd);
  close(fd);
  TANDEM_RETURN_IF_ERROR(text.status());

  Json file = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
  if (!file.is_object() || !file["version"].is_number_integer()) return Corrupt();
  if (file["version"] != kVersion) {
    return absl::FailedPreconditionError(
        Cat("it has version ", file["version"].dump(), ", and this Tandem reads ", kVersion));
  }
  if (!file["providers"].is_object() || !file["rules"].is_object()) return Corrupt();
  Content content;
  for (const auto& [key, urls] : file["providers"].items()) {
    if (!urls.is_array()) return Corrupt();
    for (const Json& entry : urls) {
      if (!entry.is_string()) return Corrupt();
      absl::StatusOr<Url> url = Url::Parse(entry.get<std::string>());
      if (!url.ok()) continue;
      content.providers[key].push_back(std::make_shared<const Url>(*std::move(url)));
    }
  }
  for (const auto& [name, rule] : file["rules"].items()) {
    if (!rule.is_string() && !rule.is_null()) return Corrupt();
    content.rules[name] = rule.is_null() ? Rule() : Rule(rule.get<std::string>());
  }
  return content;
}

absl::Status Cache::Write(const Content& content) const {
  Json file = {{"version", kVersion}, {"providers", Json::object()}, {"rules", Json::object()}};
  for (const auto& [key, providers] : content.providers) {
    Json& urls = file["providers"][key] = Json::array();
    for (const auto& url : providers) {
      if (std::string text = url->ToString(); text.size() <= Url::kMaxLength) {
        urls.push_back(std::move(text));
      }
    }
  }
  for (const auto& [name, rule] : content.rules) file["rules"][name] = rule ? Json(*rule) : Json();
  return ReplaceFile(path_, file.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

absl::Status Cache::Restore() {
  TANDEM_ASSIGN_OR_RETURN(Content stored, Read());
  const std::lock_guard lock(mu_);
  providers_.Restore(std::move(stored.providers));
  rules_.Restore(std::move(stored.rules));
  return absl::OkStatus();
}

void Cache::Load() {
  std::call_once(loaded_, [&] {
    if (const absl::Status restored = Restore(); !restored.ok()) {
      log_.Log(LogLevel::kWarning, "ignoring the registry's cache ", Quote(path_), ": ",
               restored.message());
    }
  });
}

// `written` is the file as this process last left it, which need not be read again.
absl::Status Cache::MergeAndWrite(std::optional<FileVersion>& written) {
  const auto version = [&]() -> std::optional<FileVersion> {
    struct stat about{};
    if (stat(path_.c_str(), &about) != 0) return std::nullopt;
    return FileVersion(about.st_ino, about.st_mtim.tv_sec * 1'000'000'000 + about.st_mtim.tv_nsec);
  };
  const int folder = LockFolderOf(path_);
  const absl::Cleanup unlock = [folder] {
    if (folder < 0) return;
    flock(folder, LOCK_UN);  // a forked child may share the descriptor
    close(folder);
  };
  if (version() != written) Restore().IgnoreError();
  std::unique_lock lock(mu_);
  const Content content = {.providers = providers_.values(), .rules = rules_.values()};
  lock.unlock();
  TANDEM_RETURN_IF_ERROR(Write(content));
  written = version();
  return absl::OkStatus();
}

std::optional<RegistrySession::Providers> Cache::FindProviders(const std::string& key) {
  if (path_.empty()) return std::nullopt;
  Load();
  const std::lock_guard lock(mu_);
  const auto found = providers_.values().find(key);
  if (found == providers_.values().end()) return std::nullopt;
  return found->second;
}

std::optional<Cache::Rule> Cache::FindRule(const std::string& name) {
  if (path_.empty()) return std::nullopt;
  Load();
  const std::lock_guard lock(mu_);
  const auto found = rules_.values().find(name);
  if (found == rules_.values().end()) return std::nullopt;
  return std::make_optional(found->second);
}

void Cache::UseProviders(const std::string& key) {
  const std::lock_guard lock(mu_);
  providers_.Use(key);
}

void Cache::ReleaseProviders(const std::string& key) {
  const std::lock_guard lock(mu_);
  providers_.Release(key);
}

void Cache::UseRule(const std::string& name) {
  const std::lock_guard lock(mu_);
  rules_.Use(name);
}

void Cache::ReleaseRule(const std::string& name) {
  const std::lock_guard lock(mu_);
  rules_.Release(name);
}

void Cache::KeepProviders(const std::string& key, RegistrySession::Providers providers) {
  // A registry that is failing may empty its lists first, and no list is worse than an old one.
  if (path_.empty() || providers.empty()) return;
  const std::lock_guard lock(mu_);
  providers_.Set(key, std::move(providers));
  MarkChanged();
}

void Cache::KeepRule(const std::string& name, Rule rule) {
  if (path_.empty()) return;
  const std::lock_guard lock(mu_);
  rules_.Set(name, std::move(rule));
  MarkChanged();
}

void Cache::MarkChanged() {
  changed_ = true;
  wake_.notify_all();
  if (!has_writer_) has_writer_ = writer_.Start([this] { WriteChanges(); }).ok();
}

void Cache::WriteChanges() {
  NameThisThread("reg-cache", 1);
  sigset_t too_large;  // `ulimit -f` must fail the write, and not the process
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, nullptr);
  Load();
  std::optional<FileVersion> version;
  bool failing = false;
  std::unique_lock lock(mu_);
  while (true) {
    wake_.wait(lock, [&] { return changed_ || stopping_; });
    if (!std::exchange(changed_, false)) return;
    lock.unlock();
    const absl::Status written = MergeAndWrite(version);
    if (!std::exchange(failing, !written.ok()) && failing) {
      log_.Log(LogLevel::kWarning, "cannot keep the registry's cache ", Quote(path_), ": ",
               written.message(), "; set file= or file-cache=false");
    }
    lock.lock();
    wake_.wait_for(lock, std::chrono::seconds(1), [&] { return stopping_; });
    if (absl::IsResourceExhausted(written) && !stopping_) changed_ = true;
  }
}

}  // namespace tandem::discovery
