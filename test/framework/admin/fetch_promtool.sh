#!/usr/bin/env bash
# Unpacks promtool from Debian's package. Installing that would start a Prometheus server.
# Usage: fetch_promtool.sh OUTPUT
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
(cd "$scratch" && apt-get download -qq prometheus)
dpkg-deb --fsys-tarfile "$scratch"/prometheus_*.deb | tar -x -C "$scratch" ./usr/bin/promtool
mv "$scratch/usr/bin/promtool" "$1"
