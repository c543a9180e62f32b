#!/usr/bin/env bash
# An installed Tandem is enough to build and run a user's program: outside the checkout, from a
# prefix that the build never knew, with only protoc, pkg-config and g++.
# Usage: install_test.sh SOURCE_FOLDER BUILD_FOLDER
set -euo pipefail

readonly source=$1 build=$2
scratch=$(mktemp -d)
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

# Meson points this at the build folder, where the programs must not find the library.
unset LD_LIBRARY_PATH

meson install -C "$build" --no-rebuild --quiet --destdir "$scratch/root"
PKG_CONFIG_PATH=$(find "$scratch/root" -name tandem.pc -printf %h)${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export PKG_CONFIG_PATH
PATH=$(pkg-config --variable=bindir tandem):$PATH
include=$(pkg-config --variable=includedir tandem)

diff <(find "$source"/*/include -type f ! -name meson.build -printf '%P\n' | sort) \
  <(find "$include" -type f ! -name '*.pb.h' ! -name '*.tandem.h' -printf '%P\n' | sort) ||
  fail "the installed headers are not exactly the public ones"

mkdir "$scratch/user"
cd "$scratch/user"
cp "$source"/samples/greeter/{greeter.proto,provider.cc,consumer.cc} .
sed -i 's|^package demo;|&\nimport "tandem/options.proto";|' greeter.proto
echo '#include "tandem/generic.tandem.h"' >>consumer.cc
protoc -I . -I "$include" --cpp_out=. --tandem_out=. greeter.proto
read -ra cflags < <(pkg-config --cflags tandem)
read -ra libs < <(pkg-config --libs tandem)
g++ -std=c++20 "${cflags[@]}" -c ./*.cc
for program in provider consumer; do
  g++ "$program.o" greeter.pb.o greeter.tandem.o "${libs[@]}" -o "$program"
done
[[ $(ldd provider) == *"$scratch/root/"*libtandem.so* ]] ||
  fail "the program does not use the installed library: $(ldd provider)"

exec 3< <(exec ./provider 'dubbo://127.0.0.1:0')
provider_pid=$!
read -r -t 30 -u 3 url || fail "the provider printed no URL"
greeting=$(./consumer "$url" installed)
[[ $greeting == 'Hello, installed' ]] || fail "the consumer printed: $greeting"

kill "$provider_pid"
wait "$provider_pid" || fail "the provider did not stop cleanly"
provider_pid=
