#!/usr/bin/env bash
# Packs a finished build of the shared library as a Debian package, and prints the package's path.
# Usage: deb.sh BUILD_FOLDER, where the build has --prefix=/usr and -Dpkgconfig.relocatable=false
set -euo pipefail
umask 022

build=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "deb.sh: $*" >&2
  exit 1
}

# Prints a dependency on the installed release of a package, in any Debian revision.
same_release() {
  local release
  release=$(dpkg-query -W -f '${Version}' "$1")
  echo "$1 (>= ${release%-*}), $1 (<< ${release%-*}+)"
}

# dpkg-shlibdeps expects the layout of a source package.
readonly root=debian/tandem
mkdir -p $root/DEBIAN
touch debian/control
meson install -C "$build" --no-rebuild --quiet --strip --destdir "$scratch/$root" >&2

pc=$(find $root -name tandem.pc)
grep -qx prefix=/usr "$pc" || fail "$1 needs --prefix=/usr and -Dpkgconfig.relocatable=false"
version=$(sed -n 's/^Version: //p' "$pc")
library=$(find $root -name "libtandem.so.$version")
[[ -n $library ]] || fail "$1 has no shared library"
find $root -type f -name 'libtandem*.so*' -exec chmod 644 {} +

echo "libtandem ${version%.*} tandem (>= $version)" >$root/DEBIAN/shlibs
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
(cd $root && find usr -type f -print0 | sort -z | xargs -0 md5sum) >$root/DEBIAN/md5sums

linked=$(dpkg-shlibdeps -O --warnings=0 -xtandem "$library" $root/usr/bin/*)
# The headers need protobuf and abseil, and neither keeps its ABI from one release to the next.
included="$(same_release libprotobuf-dev), $(same_release libabsl-dev)"
architecture=$(dpkg --print-architecture)

cat >$root/DEBIAN/control <<END
Package: tandem
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-Tandem maintainers} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk --apparent-size $root/usr | cut -f 1)
Depends: ${linked#shlibs:Depends=}, $included, protobuf-compiler, pkgconf
Suggests: g++, default-jdk-headless
Section: libdevel
Priority: optional
Description: C++20 RPC framework that speaks the protocols of Apache Dubbo
 The shared library and its headers, the protoc plugin, the tandem tool, the
 files with which pkg-config and CMake find them, the manual and the samples.
END

readonly package=$build/tandem_${version}_$architecture.deb
dpkg-deb --root-owner-group --build $root "$package" >/dev/null
echo "$package"
