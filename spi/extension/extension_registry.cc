#include <dlfcn.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "spi/base/status_macros.h"
#include "spi/base/text.h"
#include "tandem/extension.h"

namespace tandem {
namespace {

using Instance = std::shared_ptr<void>;

// In an activation list, the place of the extensions that join by themselves.
constexpr std::string_view kAutomatic = "default";

struct Decorator {
  std::function<Instance(std::string_view, const Instance&)> wrap;
  int order = 0;
};

struct Extension {
  Activation activation;
  // The registered object, then what each of the point's decorators has made of it so far.
  std::vector<Instance> layers;
  // The thread that is making the next layer, if one is.
  std::thread::id wrapping = {};
};

// Nothing is ever removed, so references into a point outlast the lock.
struct ExtensionPoint {
  std::map<std::string, Extension, std::less<>> extensions;
  std::string default_name;
  std::vector<std::unique_ptr<const Decorator>> decorators;  // innermost first
};

std::vector<std::string> NamesOf(const ExtensionPoint& point) {
  std::vector<std::string> names;
  names.reserve(point.extensions.size());
  for (const auto& [name, extension] : point.extensions) names.push_back(name);
  return names;
}

std::string Choices(const ExtensionPoint& point) {
  if (point.extensions.empty()) return "none is registered";
  return Cat("choose one of: ", absl::StrJoin(NamesOf(point), ", "));
}

absl::Status CheckKnown(const ExtensionPoint& point, std::string_view key, std::string_view name) {
  if (point.extensions.contains(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      Cat(key, "=", QuoteIfNeeded(name), " is not a known extension; ", Choices(point)));
}

bool IsListable(std::string_view name) {
  return !name.empty() && !name.starts_with('-') && name != kAutomatic &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_' || c == '+';
         });
}

// The values that Dubbo takes for "not set".
bool IsOff(std::string_view value) {
  const std::string lower = absl::AsciiStrToLower(AbslView(value));
  return lower.empty() || lower == "false" || lower == "0" || lower == "null" || lower == "n/a";
}

// Whether the service or any of its methods meets `condition`, which is "key" or "key:value".
bool Meets(const Url& url, std::string_view condition) {
  const size_t colon = condition.find(':');
  const std::string_view wanted = condition.substr(0, colon);
  const std::string of_method = Cat(".", wanted);
  return std::ranges::any_of(url.parameters(), [&](const auto& parameter) {
    const auto& [key, value] = parameter;
    if (key != wanted && !key.ends_with(of_method)) return false;
    return colon == std::string_view::npos ? !IsOff(value) : value == condition.substr(colon + 1);
  });
}

bool JoinsByItself(const Activation& activation, const Url& url, Side side) {
  const auto met = [&](const std::string& condition) { return Meets(url, condition); };
  return std::ranges::count(activation.sides, side) > 0 &&
         (activation.keys.empty() || std::ranges::any_of(activation.keys, met));
}

// The names that `list` makes active, in order.
absl::StatusOr<std::vector<std::string_view>> ActiveNames(const ExtensionPoint& point,
                                                          std::string_view key, const Url& url,
                                                          Side side, std::string_view list) {
  std::vector<std::string_view> names;
  std::set<std::string_view> listed;
  std::set<std::string_view> removed;
  for (const absl::string_view item : absl::StrSplit(AbslView(list), ',', absl::SkipWhitespace())) {
    std::string_view name = StdView(absl::StripAsciiWhitespace(item));
    const bool remove = name.starts_with('-');
    if (remove) name.remove_prefix(1);
    if (name != kAutomatic) TANDEM_RETURN_IF_ERROR(CheckKnown(point, key, name));
    if (remove) {
      removed.insert(name);
    } else if (listed.insert(name).second) {
      names.push_back(name);
    }
  }

  std::multimap<int, std::string_view> automatic;
  for (const auto& [name, extension] : point.extensions) {
    if (!listed.contains(name) && JoinsByItself(extension.activation, url, side)) {
      automatic.emplace(extension.activation.order, name);
    }
  }
  if (!removed.contains(kAutomatic)) {
    auto place = listed.contains(kAutomatic) ? std::ranges::find(names, kAutomatic) : names.begin();
    for (const auto& [order, name] : automatic) place = names.insert(place, name) + 1;
  }
  std::erase_if(names, [&](auto name) { return name == kAutomatic || removed.contains(name); });
  return names;
}

// Runs a user's code, named by `what`, and turns an exception into an error.
template <class Function>
absl::Status Guarded(std::string_view what, const Function& function) {
  try {
    function();
    return absl::OkStatus();
  } catch (const std::exception& error) {
    return absl::InternalError(Cat(what, " threw ", Quote(error.what())));
  } catch (...) {
    return absl::InternalError(Cat(what, " threw an exception"));
  }
}

}  // namespace

struct ExtensionRegistry::State {
  ExtensionPoint& PointOf(std::string_view key) { return points[std::string(key)]; }

  std::mutex mu;
  std::condition_variable layer_made;
  std::map<std::string, ExtensionPoint> points;  // guarded by mu
};

ExtensionRegistry::ExtensionRegistry() : state_(std::make_unique<State>()) {}
ExtensionRegistry::~ExtensionRegistry() = default;

absl::Status ExtensionRegistry::RegisterAny(std::string_view point, std::string_view name,
                                            Any extension, Activation activation) {
  if (!IsListable(name)) {
    return absl::InvalidArgumentError(
        Cat(Quote(name), " cannot name a ", point,
            " extension; use letters, digits and . _ + -, not \"default\" or a leading '-'"));
  }
  if (extension == nullptr) {
    return absl::InvalidArgumentError(Cat(point, "=", name, " cannot be registered as null"));
  }
  const std::lock_guard lock(state_->mu);
  auto& extensions = state_->PointOf(point).extensions;
  if (extensions.contains(name)) {
    return absl::AlreadyExistsError(Cat(point, "=", name, " is already registered"));
  }
  extensions.emplace(name, Extension{std::move(activation), {std::move(extension)}});
  return absl::OkStatus();
}

absl::Status ExtensionRegistry::SetDefaultAny(std::string_view point, std::string_view name) {
  const std::lock_guard lock(state_->mu);
  ExtensionPoint& entry = state_->PointOf(point);
  TANDEM_RETURN_IF_ERROR(CheckKnown(entry, point, name));
  entry.default_name = name;
  return absl::OkStatus();
}

void ExtensionRegistry::WrapAny(std::string_view point,
                                std::function<Any(std::string_view, const Any&)> wrapper,
                                int order) {
  std::vector<Any> outdated;  // destroyed after the lock is released
  const std::lock_guard lock(state_->mu);
  ExtensionPoint& entry = state_->PointOf(point);
  const auto inside =
      std::ranges::count_if(entry.decorators, [&](const auto& d) { return d->order >= order; });
  entry.decorators.insert(entry.decorators.begin() + inside,
                          std::make_unique<Decorator>(Decorator{std::move(wrapper), order}));
  for (auto& [name, extension] : entry.extensions) {
    while (std::ssize(extension.layers) > inside + 1) {
      outdated.push_back(std::move(extension.layers.back()));
      extension.layers.pop_back();
    }
  }
}

absl::StatusOr<ExtensionRegistry::Any> ExtensionRegistry::GetAny(std::string_view point,
                                                                 std::string_view name) const {
  // Each turn adds one layer. One thread makes it, without the lock, while the others wait.
  const std::string chosen = name.empty() ? DefaultNameAny(point) : std::string(name);
  while (true) {
    Any inner;  // these two are destroyed after the lock is released
    Any outer;
    std::unique_lock lock(state_->mu);
    ExtensionPoint& entry = state_->PointOf(point);
    if (chosen.empty()) {
      return absl::InvalidArgumentError(
          Cat(point, " is not set and has no default; ", Choices(entry)));
    }
    TANDEM_RETURN_IF_ERROR(CheckKnown(entry, point, chosen));
    Extension& extension = entry.extensions.at(chosen);
    if (extension.wrapping == std::this_thread::get_id()) {
      return absl::FailedPreconditionError(
          Cat(point, "=", chosen, " was looked up by its own wrapper"));
    }
    state_->layer_made.wait(lock, [&] { return extension.wrapping == std::thread::id(); });
    const size_t depth = extension.layers.size() - 1;
    if (depth == entry.decorators.size()) return extension.layers.back();

    const Decorator* decorator = entry.decorators[depth].get();
    inner = extension.layers.back();
    extension.wrapping = std::this_thread::get_id();
    lock.unlock();
    const std::string what = Cat("a wrapper of ", point, "=", chosen);
    const absl::Status ran = Guarded(what, [&] { outer = decorator->wrap(chosen, inner); });
    lock.lock();
    extension.wrapping = {};
    state_->layer_made.notify_all();

    TANDEM_RETURN_IF_ERROR(ran);
    if (outer == nullptr) return absl::InternalError(Cat(what, " returned null"));
    // Had a wrapper been added further in meanwhile, this layer would be outdated already.
    if (entry.decorators[depth].get() == decorator) extension.layers.push_back(outer);
  }
}

absl::StatusOr<std::vector<ExtensionRegistry::Any>> ExtensionRegistry::ActivateAny(
    std::string_view point, const Url& url, Side side, std::string_view list) const {
  std::unique_lock lock(state_->mu);
  TANDEM_ASSIGN_OR_RETURN(const std::vector<std::string_view> names,
                          ActiveNames(state_->PointOf(point), point, url, side, list));
  lock.unlock();
  std::vector<Any> active;
  for (const std::string_view name : names) {
    TANDEM_ASSIGN_OR_RETURN(active.emplace_back(), GetAny(point, name));
  }
  return active;
}

std::vector<std::string> ExtensionRegistry::NamesAny(std::string_view point) const {
  const std::lock_guard lock(state_->mu);
  return NamesOf(state_->PointOf(point));
}

std::string ExtensionRegistry::DefaultNameAny(std::string_view point) const {
  const std::lock_guard lock(state_->mu);
  return state_->PointOf(point).default_name;
}

absl::Status ExtensionRegistry::Load(const std::string& path) {
  // To dlopen, an empty path means the program itself.
  if (path.empty()) return absl::InvalidArgumentError("the path of a shared object is empty");
  const std::string what = Cat("the shared object ", Quote(path));
  // Never closed: what it registers may outlive this registry.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): each thread has its own message.
    return absl::InvalidArgumentError(Cat(what, " cannot be loaded: ", Quote(dlerror())));
  }
  using EntryPoint = void (*)(ExtensionRegistry&, absl::Status&);
  const auto entry_point = reinterpret_cast<EntryPoint>(dlsym(library, "TandemExtensionsV1"));
  if (entry_point == nullptr) {
    return absl::InvalidArgumentError(
        Cat(what, " has no TandemExtensionsV1; define it with TANDEM_EXTENSIONS"));
  }
  absl::Status status;
  TANDEM_RETURN_IF_ERROR(Guarded(what, [&] { entry_point(*this, status); }));
  return status.ok() ? status : absl::Status(status.code(), Cat(what, ": ", status.message()));
}

}  // namespace tandem
