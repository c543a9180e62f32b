#!/usr/bin/env bash
# package.sh JAVAC JAR OUTPUT SOURCE...
# Makes an API jar that keeps the names of parameters.
set -euo pipefail

javac=$1 jar=$2 output=$3
shift 3
rm -rf "$output.classes"
"$javac" -parameters -encoding UTF-8 --release 11 -d "$output.classes" "$@"
"$jar" --create --file "$output" -C "$output.classes" .
