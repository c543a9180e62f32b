#!/usr/bin/env bash
# What `./dev demo cluster` shows. Usage: cluster.sh FOLDER, where FOLDER holds the built samples.
set -euo pipefail

readonly samples=${1:?usage: cluster.sh FOLDER}
declare -A -r protocols=([A]=dubbo [B]=dubbo [C]=tri)
declare -A providers=()
data=$(mktemp -d)

clean_up() {
  local -a running
  mapfile -t running < <(jobs -p)
  kill -KILL "${running[@]}" 2>/dev/null || true
  wait 2>/dev/null
  rm -rf "$data"
}
trap clean_up EXIT

start_provider() {
  "$samples/demo/slow_provider" "${protocols[$1]}://127.0.0.1:0" "$1" >/dev/null 3>&- &
  providers[$1]=$!
}

stop_provider() {
  kill "${providers[$1]}"
  wait "${providers[$1]}"
}

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
printf '\n1. ZooKeeper starts on 127.0.0.1:%d\n' "$port"
printf '%s\n' "dataDir=$data" "clientPort=$port" clientPortAddress=127.0.0.1 \
  admin.enableServer=false forceSync=no >"$data/zoo.cfg"
java -XX:TieredStopAtLevel=1 -XX:-UsePerfData -cp /usr/share/java/zookeeper.jar \
  org.apache.zookeeper.server.ZooKeeperServerMain "$data/zoo.cfg" >"$data/log" 2>&1 &
until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  if ((SECONDS > 60)) || ! kill -0 $! 2>/dev/null; then
    cat "$data/log" >&2
    echo "ZooKeeper did not start" >&2
    exit 1
  fi
  sleep 0.1
done
export DUBBO_REGISTRY_ADDRESS="zookeeper://127.0.0.1:$port?file-cache=false&timeout=60000"

printf '\n2. Three providers register there: A and B on dubbo://, C on tri://\n'
for name in A B C; do start_provider "$name"; done

printf '\n3. A consumer finds them and calls with retries=0, while each is restarted\n\n'
mkfifo "$data/input"
"$samples/demo/traffic" <"$data/input" &
traffic=$!
exec 3>"$data/input"
sleep 3.2
for name in A B C; do
  echo "          $name gets SIGTERM: it unregisters, serves late calls and drains"
  stop_provider "$name"
  sleep 1.5
  echo "          $name starts again, on a new port"
  start_provider "$name"
  sleep 2
done
exec 3>&-
wait "$traffic"
for name in A B C; do stop_provider "$name"; done
printf '\nThe code is in samples/demo.\n'
