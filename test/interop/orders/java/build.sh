#!/usr/bin/env bash
# build.sh MAVEN MODULE ARGUMENT_FILE API_JAR
# Builds one Maven module beside ARGUMENT_FILE, with which `java @ARGUMENT_FILE CLASS` then runs it.
set -euo pipefail

maven=$1 module=$2 argument_file=$3 api=$(realpath "$4")
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
output=$(cd "$(dirname "$argument_file")" && pwd)/java/$module

rm -rf "$output"
mkdir -p "$output"
"$maven" --batch-mode --quiet --file "$here/$module/pom.xml" -Dstyle.color=never \
  -Dtandem.output="$output" -Dtandem.api="$api" compile dependency:build-classpath

# ../../java/build.sh says why this keeps Dubbo on loopback.
echo "127.0.0.1 loopback $HOSTNAME" >"$output/hosts"

# Hessian and Javassist reach into these packages, which JDK 17 closes.
cat >"$argument_file" <<END
-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData
--add-opens java.base/java.lang=ALL-UNNAMED
--add-opens java.base/java.math=ALL-UNNAMED
--add-opens java.base/java.util=ALL-UNNAMED
"-Djdk.net.hosts.file=$output/hosts"
"-Duser.home=$output"
-cp "$output/$module/classes:$(<"$output/$module/classpath")"
END
