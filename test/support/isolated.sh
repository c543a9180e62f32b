#!/usr/bin/env bash
# isolated.sh COMMAND...
# Runs COMMAND in a network namespace of its own, which has only loopback.
set -euo pipefail

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --map-root-user --net sh -c 'PATH=$PATH:/sbin ip link set lo up && exec "$@"' sh "$@"
