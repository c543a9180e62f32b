#include "spi/pool/managed_executor.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "spi/base/clock.h"
#include "spi/base/exception.h"
#include "spi/base/recycler.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "spi/pool/pool_executor.h"
#include "spi/pool/task.h"
#include "spi/url/parameter_reader.h"

namespace tandem {
namespace {

// Runs an extension's factory, which `subject` names.
template <class Factory>
std::invoke_result_t<Factory> Create(const std::string& subject, Factory factory) {
  try {
    TANDEM_ASSIGN_OR_RETURN(auto made, factory());
    if (made == nullptr) return absl::InternalError(Cat(subject, " made nothing"));
    return made;
  } catch (...) {
    return absl::InternalError(Cat(subject, " threw: ", DescribeCurrentException()));
  }
}

// Null if the pool has none.
absl::StatusOr<std::unique_ptr<Limiter>> CreateLimiter(std::string_view pool,
                                                       const PoolSettings& settings, const Url& url,
                                                       const ExtensionRegistry& extensions) {
  const std::string_view type = settings.LimiterName();
  if (type.empty()) return nullptr;
  TANDEM_ASSIGN_OR_RETURN(const auto factory, extensions.Get<LimiterFactory>(type));
  return Create(Cat("limiter=", type), [&] { return factory->CreateLimiter(pool, url); });
}

// A user's pool is free to ignore its URL, but a change that it ignores must not seem to be made.
absl::Status CheckHeeded(const Executor& executor, const PoolSettings& settings,
                         const Url::Parameters& changed) {
  const std::optional<ExecutorStats> stats = executor.Stats();
  const auto ignored = [&](std::string_view key, int wanted, int kept) {
    if (!changed.contains(key) || wanted == kept) return absl::OkStatus();
    return absl::InvalidArgumentError(Cat("threadpool=", settings.type, " does not take ", key, "=",
                                          wanted, ": it would have ", kept));
  };
  if (!stats) return absl::OkStatus();
  TANDEM_RETURN_IF_ERROR(ignored("threads", settings.threads, stats->max_threads));
  return ignored("queues", settings.queues.value_or(0), std::max(stats->max_waiting, -1));
}

}  // namespace

// The figures of a user's executors, which keep none that we can read, and of those that are gone.
struct ManagedExecutor::Counters {
  const uint64_t instance = NewPoolInstance();
  std::atomic<int> waiting{0};
  std::atomic<int> busy{0};
  std::atomic<int> most_busy{0};
  std::atomic<uint64_t> completed{0};
  std::atomic<uint64_t> refused{0};
  std::atomic<uint64_t> limited{0};
};

// One executor. A user's may drop its queue when it is destroyed, so once it has been replaced it
// lives until its last task has finished.
struct ManagedExecutor::Backend {
  struct RetiredExecutor {
    std::shared_ptr<Backend> replaced;
    std::shared_ptr<Counters> counters;
  };

  ~Backend() {
    // The task keeps what the executor may still use: its maker, and the spare for what it drops.
    SubmitOne(*spare, MakeTask([executor = std::move(executor), maker = maker,
                                spare = spare]() mutable { executor.reset(); }));
  }

  std::shared_ptr<ThreadPool> maker;
  std::unique_ptr<Executor> executor;
  PoolExecutor* builtin = nullptr;  // `executor`, if it is one of ours
  std::shared_ptr<Executor> spare;
  std::shared_ptr<RetiredExecutor>
      retired;  // of a user's, until it is replaced; shared by its tasks
};

class ManagedExecutor::CountedTask final : public TaskWrapper {
 public:
  CountedTask(Task task, std::shared_ptr<Backend::RetiredExecutor> retired)
      : TaskWrapper(std::move(task)), retired_(std::move(retired)), counters_(*retired_->counters) {
    ++counters_.waiting;
  }

  void Run() noexcept override {
    --counters_.waiting;
    if (const int busy = ++counters_.busy; busy > counters_.most_busy) counters_.most_busy = busy;
    task_.Run();
    --counters_.busy;
    ++counters_.completed;
  }
  void Refuse(const absl::Status& why) noexcept override {
    --counters_.waiting;
    ++counters_.refused;
    task_.Refuse(why);
  }

 private:
  const std::shared_ptr<Backend::RetiredExecutor> retired_;
  Counters& counters_;
};

class ManagedExecutor::LimitedTask final : public TaskWrapper, public Recycled {
 public:
  LimitedTask(Task task, std::shared_ptr<Limiter> limiter)
      : TaskWrapper(std::move(task)), limiter_(std::move(limiter)) {}

  void Run() noexcept override {
    const Deadline began = Clock::now();
    limiter_->Started(task_, absl::FromChrono(began - admitted_));
    task_.Run();
    limiter_->Ended(task_, absl::FromChrono(Clock::now() - began));
  }
  void Refuse(const absl::Status& why) noexcept override {
    limiter_->Ended(task_, std::nullopt);
    task_.Refuse(why);
  }

 private:
  const std::shared_ptr<Limiter> limiter_;
  const Deadline admitted_ = Clock::now();
};

ManagedExecutor::ManagedExecutor(std::string name, std::string thread_name, Side side,
                                 std::shared_ptr<Executor> spare, std::shared_ptr<Logger> log,
                                 std::function<void()> on_close)
    : name_(std::move(name)),
      thread_name_(std::move(thread_name)),
      side_(side),
      spare_(std::move(spare)),
      log_(std::move(log)),
      on_close_(std::move(on_close)),
      counters_(std::make_shared<Counters>()) {}

ManagedExecutor::~ManagedExecutor() { on_close_(); }

std::shared_ptr<ManagedExecutor::Backend> ManagedExecutor::backend() const {
  const std::lock_guard lock(mu_);
  return backend_;
}

ManagedExecutor::BatchOverride ManagedExecutor::batch_override() const {
  const std::lock_guard lock(mu_);
  return batch_override_;
}

void ManagedExecutor::Submit(std::span<Task> tasks) {
  std::unique_lock lock(mu_);
  const std::shared_ptr<Backend> backend = backend_;
  const std::shared_ptr<Backend::RetiredExecutor> retired = backend->retired;
  const std::shared_ptr<Limiter> limiter = limiter_;
  const bool by_load = limiter != nullptr && settings_.LimiterName() == PoolSettings::kAdaptive;
  lock.unlock();
  if (limiter != nullptr) tasks = Limit(tasks, limiter, by_load);
  for (Task& task : tasks) {
    if (retired != nullptr) task = Task(std::make_unique<CountedTask>(std::move(task), retired));
    task.spare_ = spare_.get();
  }
  try {
    backend->executor->Submit(tasks);
  } catch (...) {
    const absl::Status why =
        absl::UnavailableError(Cat("pool ", name_, " threw: ", DescribeCurrentException()));
    for (Task& task : tasks) task.Refuse(why);
  }
}

// Returns the tasks that go on. A limiter that refuses `by_load` speaks for a full pool.
std::span<Task> ManagedExecutor::Limit(std::span<Task> tasks,
                                       const std::shared_ptr<Limiter>& limiter, bool by_load) {
  const auto admit = [&](const Task& request) {
    try {
      return limiter->Admit(request);
    } catch (...) {
      return absl::UnavailableError(
          Cat("the limiter of pool ", name_, " threw: ", DescribeCurrentException()));
    }
  };
  size_t kept = 0;
  for (Task& task : tasks) {
    if (!task.is_request()) {
      tasks[kept++] = std::move(task);
    } else if (const absl::Status admitted = admit(task); admitted.ok()) {
      tasks[kept++] = Task(std::make_unique<LimitedTask>(std::move(task), limiter));
    } else {
      ++(by_load ? counters_->refused : counters_->limited);
      log_->WarnNoisy(admitted.message());
      task.Refuse(admitted);
    }
  }
  return tasks.first(kept);
}

absl::Status ManagedExecutor::Configure(const Url& url, const ExtensionRegistry& extensions) {
  const std::lock_guard lock(changing_);
  return Change(url, live_, extensions);
}

absl::Status ManagedExecutor::Override(const Url::Parameters& changes,
                                       const ExtensionRegistry& extensions) {
  const std::lock_guard lock(changing_);
  Url::Parameters live = live_;
  const auto prefix_of = [&](const char* key, const std::string& present) {
    const auto changed = changes.find(key);
    return Cat(changed != changes.end() ? changed->second : present, ".");
  };
  for (const auto& [key, value] : changes) {
    const bool of_batches = has_batches_ && (key == "batch.size" || key == "batch.delay");
    if (!of_batches && !key.starts_with(prefix_of("threadpool", settings_.type)) &&
        !key.starts_with(prefix_of("limiter", settings_.limiter)) &&
        !(value.empty() && live.contains(key))) {
      TANDEM_RETURN_IF_ERROR(
          PoolSettings::CheckKey(key, has_batches_ ? ", batch.size, batch.delay" : ""));
    }
    live[key] = value;
    if (value.empty()) live.erase(key);
  }
  return Change(base_, std::move(live), extensions);
}

absl::Status ManagedExecutor::Change(Url base, Url::Parameters live,
                                     const ExtensionRegistry& extensions) {
  Url url = base;
  for (const auto& [key, value] : live) url.Set(key, value);
  if (live.contains("queues")) url.Erase(PoolSettings::kQueuesUnsetKey);
  TANDEM_ASSIGN_OR_RETURN(PoolSettings settings, PoolSettings::Read(url, {}));
  ParameterReader reader(url);
  BatchOverride batches;
  if (live.contains("batch.size")) batches.size = reader.Int("batch.size");
  if (live.contains("batch.delay")) batches.delay = reader.Millis("batch.delay");
  TANDEM_RETURN_IF_ERROR(reader.status());
  if (settings.thread_name.empty()) settings.thread_name = thread_name_;

  std::shared_ptr<Backend> next;
  std::shared_ptr<Limiter> limiter = limiter_;
  if (backend_ == nullptr || settings.Fingerprint() != settings_.Fingerprint()) {
    TANDEM_ASSIGN_OR_RETURN(auto maker, extensions.Get<ThreadPool>(settings.type));
    url = settings.Apply(std::move(url));
    TANDEM_ASSIGN_OR_RETURN(limiter, CreateLimiter(name_, settings, url, extensions));
    TANDEM_ASSIGN_OR_RETURN(auto executor, Create(Cat("threadpool=", settings.type), [&] {
                              return maker->CreateExecutor(name_, url);
                            }));
    next = std::make_shared<Backend>();
    next->maker = std::move(maker);
    next->builtin = dynamic_cast<PoolExecutor*>(executor.get());
    next->executor = std::move(executor);
    next->spare = spare_;
    if (next->builtin == nullptr) {
      Url::Parameters changed = live;
      std::erase_if(changed, [&](const auto& entry) { return std::ranges::count(live_, entry); });
      TANDEM_RETURN_IF_ERROR(CheckHeeded(*next->executor, settings, changed));
      next->retired = std::make_shared<Backend::RetiredExecutor>(nullptr, counters_);
    } else if (backend_ != nullptr && backend_->builtin != nullptr) {
      // The calls that wait stay in their queue, and get the new threads.
      backend_->builtin->AdoptSettings(*std::exchange(next, nullptr)->builtin);
    }
  }

  std::unique_lock lock(mu_);
  base_ = std::move(base);
  settings_ = std::move(settings);
  live_ = std::move(live);
  batch_override_ = batches;
  limiter_.swap(limiter);
  const std::shared_ptr<Backend> replaced =
      next != nullptr ? std::exchange(backend_, std::move(next)) : nullptr;
  lock.unlock();
  if (replaced == nullptr) return absl::OkStatus();
  if (const auto retired = std::exchange(replaced->retired, nullptr)) {
    retired->replaced = replaced;
  } else {
    const PoolFigures last = replaced->builtin->Figures();
    counters_->completed += last.completed;
    counters_->refused += last.refused;
  }
  return absl::OkStatus();
}

PoolFigures ManagedExecutor::Load() const {
  const std::shared_ptr<Backend> current = backend();
  PoolFigures figures = current->builtin != nullptr ? current->builtin->Figures() : PoolFigures();
  figures.name = name_;
  figures.side = side_;
  figures.instance = counters_->instance;
  figures.waiting += counters_->waiting;
  figures.busy += counters_->busy;
  figures.threads = std::max(figures.threads, figures.busy);
  figures.most_threads = std::max<int>(figures.most_threads, counters_->most_busy);
  figures.completed += counters_->completed;
  figures.limited = counters_->limited;
  figures.refused += counters_->refused + figures.limited;
  if (const std::optional<ExecutorStats> own = current->executor->Stats()) {
    figures.threads = own->threads;
    figures.waiting = own->waiting;
    figures.thread_limit = own->max_threads;
    figures.queue_limit = own->max_waiting;
    figures.full = figures.busy >= own->max_threads;
    return figures;
  }
  figures.limits_known = current->builtin != nullptr;
  if (!figures.limits_known) figures.full = figures.busy > 0 && figures.waiting > 0;
  const std::lock_guard lock(mu_);
  figures.thread_limit = settings_.threads;
  figures.queue_limit = settings_.queues.value_or(0);
  return figures;
}

PoolFigures ManagedExecutor::Figures() const {
  PoolFigures figures = Load();
  std::unique_lock lock(mu_);
  PoolSettings settings = settings_;
  figures.live = live_;
  for (const auto& [key, value] : live_) figures.configured[key] = base_.Get(key).value_or("");
  if (live_.contains("queues") && base_.Get(PoolSettings::kQueuesUnsetKey)) {
    figures.configured["queues"] = "";
  }
  const bool own_queue = backend_->builtin == nullptr && figures.limits_known;
  lock.unlock();
  settings.threads = figures.thread_limit;
  if (own_queue) settings.queues = figures.queue_limit;
  figures.settings = settings.Apply(Url()).parameters();
  return figures;
}

}  // namespace tandem
