#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tandem/url.h"

namespace tandem {

// When an extension joins an activation list without being named in it.
struct Activation {
  // The sides on which it joins. With none, it is used only where a URL names it.
  std::vector<Side> sides = {};
  // If not empty, the URL must set one of these. "key:value" asks for that value.
  std::vector<std::string> keys = {};
  // Lower comes first, and the first filter is outermost.
  int order = 0;
};

// Holds the named implementations of every extension point. A point is an interface with a
// `kExtensionKey`, the URL key that chooses among them.
// Owner: the Application. Threads: any. Wrappers never run under its lock.
class ExtensionRegistry {
 public:
  template <class Point>
  using Wrapper =
      std::function<std::shared_ptr<Point>(std::string_view name, std::shared_ptr<Point> inner)>;

  ExtensionRegistry();
  ~ExtensionRegistry();

  // Fails if the name is taken, or could not be written in a URL's list.
  template <class Point>
  absl::Status Register(std::string_view name,
                        std::type_identity_t<std::shared_ptr<Point>> extension,
                        Activation activation = {}) {
    return RegisterAny(Point::kExtensionKey, name, std::move(extension), std::move(activation));
  }

  // Chooses the extension for URLs that name none.
  template <class Point>
  absl::Status SetDefault(std::string_view name) {
    return SetDefaultAny(Point::kExtensionKey, name);
  }

  // Decorates each extension of the point, once, for every later look-up. The wrapper with the
  // lowest `order` ends up outermost, so one added after a look-up makes those outside it run
  // again. A wrapper may use the registry, but must not need the extension that it is wrapping.
  template <class Point>
  void Wrap(Wrapper<Point> wrapper, int order = 0) {
    WrapAny(
        Point::kExtensionKey,
        [wrapper = std::move(wrapper)](std::string_view name, const Any& inner) -> Any {
          return wrapper(name, std::static_pointer_cast<Point>(inner));
        },
        order);
  }

  // An empty name means the default. The error for an unknown name lists the known ones.
  template <class Point>
  absl::StatusOr<std::shared_ptr<Point>> Get(std::string_view name = {}) const {
    absl::StatusOr<Any> found = GetAny(Point::kExtensionKey, name);
    if (!found.ok()) return found.status();
    return std::static_pointer_cast<Point>(*found);
  }

  // The extension that `url` chooses: by "method.key", then by "key", then the default. The key
  // "protocol" stands for the URL's scheme.
  template <class Point>
  absl::StatusOr<std::shared_ptr<Point>> Adaptive(const Url& url,
                                                  std::string_view method = {}) const {
    if (Point::kExtensionKey == "protocol") return Get<Point>(url.scheme());
    return Get<Point>(url.Get(Point::kExtensionKey, method).value_or(""));
  }

  // The extensions that are active for `url`, in order. `list` edits the automatic ones, as in
  // "first,default,last,-unwanted". Without "default" they come first; "-default" drops them all.
  // An unknown name is an error, with or without the minus.
  template <class Point>
  absl::StatusOr<std::vector<std::shared_ptr<Point>>> Activate(const Url& url, Side side,
                                                               std::string_view list) const {
    absl::StatusOr<std::vector<Any>> found = ActivateAny(Point::kExtensionKey, url, side, list);
    if (!found.ok()) return found.status();
    std::vector<std::shared_ptr<Point>> active;
    active.reserve(found->size());
    for (const Any& any : *found) active.push_back(std::static_pointer_cast<Point>(any));
    return active;
  }

  // The registered names of a point, sorted, and the default among them (empty if there is none).
  template <class Point>
  std::vector<std::string> Names() const {
    return NamesAny(Point::kExtensionKey);
  }
  template <class Point>
  std::string DefaultName() const {
    return DefaultNameAny(Point::kExtensionKey);
  }

  // Opens a shared object and runs its TANDEM_EXTENSIONS function. The object stays loaded.
  absl::Status Load(const std::string& path);

 private:
  using Any = std::shared_ptr<void>;
  struct State;

  absl::Status RegisterAny(std::string_view point, std::string_view name, Any extension,
                           Activation activation);
  absl::Status SetDefaultAny(std::string_view point, std::string_view name);
  void WrapAny(std::string_view point, std::function<Any(std::string_view, const Any&)> wrapper,
               int order);
  absl::StatusOr<Any> GetAny(std::string_view point, std::string_view name) const;
  absl::StatusOr<std::vector<Any>> ActivateAny(std::string_view point, const Url& url, Side side,
                                               std::string_view list) const;
  std::vector<std::string> NamesAny(std::string_view point) const;
  std::string DefaultNameAny(std::string_view point) const;

  std::unique_ptr<State> state_;
};

}  // namespace tandem

// Begins the function that ExtensionRegistry::Load() runs in a shared object:
//
//   TANDEM_EXTENSIONS(registry) {
//     return registry.Register<tandem::ThreadPool>("mine", std::make_shared<MyPool>());
//   }
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a parameter.
#define TANDEM_EXTENSIONS(registry)                                           \
  static absl::Status TandemRegisterExtensions(::tandem::ExtensionRegistry&); \
  extern "C" __attribute__((visibility("default"))) void TandemExtensionsV1(  \
      ::tandem::ExtensionRegistry& into, absl::Status& status) {              \
    status = TandemRegisterExtensions(into);                                  \
  }                                                                           \
  static absl::Status TandemRegisterExtensions(::tandem::ExtensionRegistry& registry)
// NOLINTEND(bugprone-macro-parentheses)
