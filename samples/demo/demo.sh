#!/usr/bin/env bash
# What `./dev demo` shows. Usage: demo.sh FOLDER, where FOLDER holds the built samples.
set -euo pipefail

readonly samples=${1:?usage: demo.sh FOLDER}
readonly calls=300 handler_ms=100
readonly pools=(
  ''
  'threadpool=fixed&threads=16'
  'threadpool=fixed&threads=50&queues=250'
  'threadpool=eager&corethreads=8&threads=100&queues=100'
  'threadpool=cached&threads=500'
  'dispatcher=mailbox&queues=10'
)

provider_pid=
provider_url=

# start_provider PROGRAM URL. Port 0 asks for a free port, so the provider prints its real URL.
start_provider() {
  exec 3< <(exec "$@")
  provider_pid=$!
  read -r -t 10 -u 3 provider_url
}

stop_provider() {
  local pid=$provider_pid
  provider_pid=
  if [[ -n $pid ]]; then kill "$pid" && wait "$pid"; fi
}
trap stop_provider EXIT

row() { printf '   %-54s %6s %8s %8s %7s %7s\n' "$@"; }

printf '\n1. A provider and its consumers, each in a process of its own\n\n'
start_provider "$samples/greeter/greeter_provider" 'dubbo://127.0.0.1:0'
echo "   The provider, process $provider_pid, serves $provider_url"
for name in Ada Grace; do
  greeting=$("$samples/greeter/greeter_consumer" "$provider_url" "$name")
  echo "   A consumer calls SayHello(\"$name\") and gets \"$greeting\""
done
stop_provider

printf '\n2. The URL chooses the pool: %d calls at once, to a handler that takes %d ms\n\n' \
  "$calls" "$handler_ms"
row "dubbo://127.0.0.1:0?..." served refused threads 'p50 ms' 'max ms'
example=
for pool in "${pools[@]}"; do
  start_provider "$samples/demo/slow_provider" "dubbo://127.0.0.1:0${pool:+?$pool}"
  figures=$("$samples/demo/burst" "$provider_url" "$calls" "$handler_ms")
  stop_provider
  read -r served refused threads p50 max refusal <<<"$figures"
  row "${pool:-(the default: threadpool=fixed&threads=200)}" \
    "$served" "$refused" "$threads" "$p50" "$max"
  example=${example:-$refusal}
done
printf "\n   'threads' counts the provider's threads that ran a call; times are of served calls.\n"

printf '\n3. A refused call learns why, and what to change\n\n'
fold -s -w 94 <<<"${example:?no pool refused a call}" | sed 's/^/   /'
printf '\nThe code is in samples/greeter and samples/demo.\n'
