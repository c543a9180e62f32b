#!/usr/bin/env bash
# package.sh JAVAC JAR OUTPUT LIBRARIES SOURCE...
# Makes an API jar that keeps the names of parameters. LIBRARIES is a file with a class path.
set -euo pipefail

javac=$1 jar=$2 output=$3 libraries=$4
shift 4
rm -rf "$output.classes"
"$javac" -parameters -encoding UTF-8 --release 11 -cp "$(<"$libraries")" \
  -d "$output.classes" "$@"
"$jar" --create --file "$output" -C "$output.classes" .
