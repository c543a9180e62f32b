#!/usr/bin/env bash
# build.sh PROTOC MAVEN MODULE ARGUMENT_FILE PROTO... [--stubs PROTO...]
# Builds one Maven module beside ARGUMENT_FILE, with which `java @ARGUMENT_FILE CLASS` then runs it.
# MODULE names a folder beside this script, or is the absolute path of one elsewhere.
# Every PROTO gives its messages. Those after --stubs also go through Dubbo's generator.
# TANDEM_JVM_FLAGS replaces the JVM's flags, which otherwise favour a quick start over speed.
set -euo pipefail

protoc=$1 maven=$2 module=$3 argument_file=$4
shift 4
protos=()
while (($# > 0)) && [[ $1 != --stubs ]]; do
  protos+=("$1")
  shift
done
stubs=("${@:2}")
protos+=("${stubs[@]}")
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [[ $module == /* ]]; then pom=$module/pom.xml; else pom=$here/$module/pom.xml; fi
module=$(basename "$module")
output=$(cd "$(dirname "$argument_file")" && pwd)/java/$module

# Generated code needs the runtime of its own release: protoc 3.21.12 has protobuf-java 3.21.12,
# 25.1 has 3.25.1, and 26.0 has 4.26.0.
version=$("$protoc" --version | cut -d' ' -f2)
major=${version%%.*}
if ((major >= 26)); then version=4.$version; elif ((major > 3)); then version=3.$version; fi

rm -rf "$output"
mkdir -p "$output/generated"
proto_path=$(dirname "${protos[0]}")
"$protoc" --proto_path="$proto_path" --proto_path="$here/../../../protocol/include" \
  --java_out="$output/generated" "${protos[@]}"

if ((${#stubs[@]} > 0)); then
  plugin=$output/protoc-gen-dubbo
  "$maven" --batch-mode --quiet --file "$here/generator/pom.xml" -Dstyle.color=never \
    -Dmdep.outputFile="$plugin.classpath" dependency:build-classpath
  printf '#!/usr/bin/env bash\nexec java -cp %q org.apache.dubbo.gen.tri.Dubbo3TripleGenerator\n' \
    "$(<"$plugin.classpath")" >"$plugin"
  chmod +x "$plugin"
  "$protoc" --proto_path="$proto_path" --plugin="$plugin" --dubbo_out="$output/generated" "${stubs[@]}"
fi

"$maven" --batch-mode --quiet --file "$pom" -Dstyle.color=never \
  -Dtandem.output="$output" -Dprotobuf.version="$version" compile dependency:build-classpath

# Given "localhost" or 127.0.0.1, Dubbo listens on every interface and connects to the machine's
# outward address. So the programs use a name that it does not recognize, and can resolve no other.
echo "127.0.0.1 loopback $HOSTNAME" >"$output/hosts"

cat >"$argument_file" <<END
${TANDEM_JVM_FLAGS:--XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xss512k}
"-Djdk.net.hosts.file=$output/hosts"
"-Duser.home=$output"
-cp "$output/$module/classes:$(<"$output/$module/classpath")"
END
