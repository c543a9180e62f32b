#!/usr/bin/env bash
# A user can build and run the greeter outside the checkout, with the files that
# docs/reference/install.md shows.
#
#   install_test.sh shared BUILD_FOLDER   installs a finished build in a prefix that it never knew
#   install_test.sh static BUILD_FOLDER   the same, for a static library with every feature
#   install_test.sh subproject            builds the core alone from a git URL, then installs it
#   install_test.sh package DEB           unpacks the Debian package
set -euo pipefail

source=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(realpath "$(mktemp -d)")
readonly source scratch root=$scratch/root recipes=$source/test/project/greeter
provider_pid=

clean_up() {
  if [[ -n $provider_pid ]]; then kill "$provider_pid" || true; fi
  rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
  echo "$*" >&2
  exit 1
}

# Shows a command's output only if it fails.
quietly() { "$@" >"$scratch/log" 2>&1 || fail "$(<"$scratch/log")"$'\n'"this failed: $*"; }

installed() { find "$root" -name "$1"; }

# Enters a new project, whose greeter also uses Tandem's own .proto files.
new_project() {
  echo "Building the greeter with $1"
  cd "$(mktemp -d -p "$scratch")"
  cp "$source"/samples/greeter/{greeter.proto,provider.cc,consumer.cc} "$recipes"/* .
  sed -i 's|^package demo;|&\nimport "tandem/options.proto";|' greeter.proto
  echo '#include "tandem/generic.tandem.h"' >>consumer.cc
}

# greet FOLDER: the programs there load no Tandem but $library, and talk on each of $schemes.
greet() {
  local loaded scheme url greeting
  loaded=$(ldd "$1/provider" | awk '/libtandem/ { print $3 }')
  [[ ${loaded:+$(realpath "$loaded")} == "$library" ]] ||
    fail "the provider loads '$loaded' instead of '$library'"
  for scheme in "${schemes[@]}"; do
    exec 3< <(exec "$1/provider" "$scheme://127.0.0.1:0")
    provider_pid=$!
    read -r -t 60 -u 3 url || fail "the provider printed no URL"
    greeting=$("$1/consumer" "${url%%\?*}?timeout=60000" installed)
    [[ $greeting == 'Hello, installed' ]] || fail "the consumer printed: $greeting"
    kill "$provider_pid"
    # On a busy machine, the signal can come before Run() has begun to catch it.
    wait "$provider_pid" || (($? == 128 + 15)) || fail "the provider did not stop cleanly"
    provider_pid=
  done
}

# Runs a command with the search paths that the manual asks for.
with_paths() {
  PATH=$(dirname "$(installed protoc-gen-tandem)"):$PATH \
    PKG_CONFIG_PATH=$(dirname "$(installed tandem.pc)")${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH} "$@"
}

greet_by_pkg_config() {
  new_project pkg-config
  quietly with_paths ./build.sh
  greet .
}

greet_by_cmake() {
  new_project CMake
  quietly cmake -G Ninja -B build -DCMAKE_PREFIX_PATH="$(dirname "$(installed include)")"
  quietly cmake --build build
  greet build
}

greet_by_meson() {
  new_project Meson
  quietly with_paths meson setup build --buildtype=plain
  quietly ninja -C build
  greet build
}

# Checks what is in $root, then builds on it.
use_installed() {
  diff <(find "$source"/*/include -type f ! -name meson.build -printf '%P\n' | sort) \
    <(find "$(installed include)" -type f ! -name '*.pb.h' ! -name '*.tandem.h' -printf '%P\n' | sort) ||
    fail "the installed headers are not exactly the public ones"
  library=$(installed 'libtandem.so.*.*.*')
  greet_by_pkg_config
  greet_by_cmake
}

# A program that links the shared library needs no development files of its private dependencies.
check_requirements() {
  ! grep '^Requires' "$(installed tandem.pc)" | grep -E 'private|libuv|spdlog' ||
    fail "tandem.pc asks for private dependencies"
}

test_shared() {
  quietly meson install -C "$1" --no-rebuild --destdir "$root"
  check_requirements
  use_installed
}

test_static() {
  schemes+=(tri)
  quietly meson install -C "$1" --no-rebuild --destdir "$root"
  [[ -n $(installed libtandem.a) && -z $(installed 'libtandem.so*') ]] || fail "$1 is not static"
  use_installed
  greet_by_meson

  quietly meson setup "$scratch/release" "$source" -Ddefault_library=static
  ! grep -q -e -flto "$scratch/release/compile_commands.json" ||
    fail "a release archive would hold LTO objects, which only this compiler can link"
}

test_subproject() {
  # A repository of its own, so that what is not yet committed is tested too.
  local git=(env GIT_CONFIG_GLOBAL=/dev/null git -C "$scratch/tandem") refusal
  mkdir "$scratch/tandem"
  cp -r "$source"/{*.md,meson*,docs,samples,spi,remoting,protocol,framework} "$scratch/tandem"
  quietly "${git[@]}" init --initial-branch=main
  quietly "${git[@]}" add .
  quietly "${git[@]}" -c user.name=Test -c user.email=test@localhost commit -m Tandem

  new_project "Tandem as a subproject"
  mkdir subprojects
  sed "s|/srv/git|$scratch|" tandem.wrap >subprojects/tandem.wrap
  quietly meson setup build --force-fallback-for=tandem --prefix="$root" -Dauto_features=disabled \
    --buildtype=plain -Dcpp_std=c++14 -Dwarning_level=3 -Dwerror=true -Dunity=subprojects
  quietly ninja -C build
  library=$(find "$PWD/build" -type f -name 'libtandem.so.*' ! -path '*.p/*')
  greet build

  ! readelf --dynamic "$library" | grep -E 'NEEDED.*(nghttp2|ssl|yaml|zookeeper|prometheus)' ||
    fail "the core links an optional dependency"
  refusal=$(timeout 60 build/provider tri://127.0.0.1:0 2>&1) && fail "the core serves tri://"
  [[ $refusal == *tri* ]] || fail "the core refuses tri:// with: $refusal"

  quietly meson install -C build --no-rebuild
  use_installed
}

test_package() {
  local package needed file
  schemes+=(tri)
  dpkg-deb --extract "$1" "$root"
  check_requirements

  # What apt would install on an empty system has to hold all that the package loads and includes.
  touch "$scratch/status"
  quietly apt-get --simulate --no-install-recommends -o Dir::State::status="$scratch/status" \
    -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= install "$1"
  awk '$1 == "Inst" { print $2 }' "$scratch/log" >"$scratch/planned"
  needed=$(
    readelf --dynamic "$root"/usr/bin/* "$(installed 'libtandem.so.*.*.*')" |
      sed -n '/libtandem/d; s|.*NEEDED.*\[\(.*\)\]|*/lib/*/\1|p' | sort -u
    printf '%s\n' /usr/bin/protoc /usr/include/{absl/status/status.h,google/protobuf/message.h}
  )
  while read -r file; do
    package=$(dpkg-query --search "$file" | cut -d : -f 1)
    grep -qxF "$package" "$scratch/planned" || fail "Depends leaves out $package, which has $file"
  done <<<"$needed"

  # Stand in for an installation in /usr.
  sed -i "s|^prefix=/usr$|prefix=$root/usr|" "$(installed tandem.pc)"
  LD_LIBRARY_PATH=$(dirname "$(installed libtandem.so)")
  export LD_LIBRARY_PATH
  quietly "$root/usr/bin/tandem" --version
  use_installed
}

# Meson points this at the build folder, where the programs must not find the library.
unset LD_LIBRARY_PATH
schemes=(dubbo)
case ${1-} in
  shared | static | package) "test_$1" "$(realpath "$2")" ;;
  subproject) test_subproject ;;
  *) fail "give shared, static, subproject or package" ;;
esac
