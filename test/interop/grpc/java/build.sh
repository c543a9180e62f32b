#!/usr/bin/env bash
# build.sh MAVEN JAVAC JAR ARGUMENT_FILE SOURCE...
# Builds the program that `java @ARGUMENT_FILE` then runs. Beside that file, java/certs gets gRPC's
# test certificates.
set -euo pipefail

maven=$1 javac=$2 jar=$3 argument_file=$4
shift 4
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
output=$(cd "$(dirname "$argument_file")" && pwd)/java

rm -rf "$output"
mkdir -p "$output/classes"
"$maven" --batch-mode --quiet --file "$here/pom.xml" -Dstyle.color=never \
  -Dtandem.output="$output" dependency:build-classpath
classpath=$(<"$output/classpath")
"$javac" --release 11 -proc:none -encoding UTF-8 -cp "$classpath" -d "$output/classes" "$@"

certificates=$(tr : '\n' <<<"$classpath" | grep '/grpc-testing-[0-9][^/]*$')
(cd "$output" && "$jar" xf "$certificates" certs/ca.pem certs/server1.pem certs/server1.key)

# The official server listens on the address of the machine's name, so that is made loopback.
echo "127.0.0.1 localhost $HOSTNAME" >"$output/hosts"

cat >"$argument_file" <<END
-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData
"-Djdk.net.hosts.file=$output/hosts"
-cp "$output/classes:$classpath"
org.example.interop.grpc.Program
END
