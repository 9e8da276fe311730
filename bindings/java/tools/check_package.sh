#!/usr/bin/env bash
# Checks the jars of `./dev package --install`, as a user would meet them: outside the checkout, and with no environment.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cp -r "$root/examples/java/." "$root/examples/digits/"{digits.onnx,*.npy} "$project"
cd "$project"

bytes=$(stat --format=%s "$root"/build/dist/spindle-[0-9]*[0-9].jar)
if ((bytes > 8000000)); then
  echo "The jar has $bytes bytes, which is over 8 MB" >&2
  exit 1
fi

# The first run fetches Maven's plugins, for which it may need a proxy's settings.
run=(--batch-mode --quiet compile exec:java "-Dexec.args=digits.onnx sample.npy")
mvn "${run[@]}" >/dev/null
java_home=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
env -i PATH=/usr/bin:/bin JAVA_HOME="$java_home" "$(command -v mvn)" --offline "${run[@]}" | grep "It is a 2,"
env -i "$java_home/bin/java" -cp "$(echo "$root"/build/dist/spindle-[0-9]*[0-9].jar):target/classes" \
  ClassifyDigit digits.onnx sample.npy | grep "It is a 2,"
env -i "$java_home/bin/java" -cp "$(echo "$root"/build/dist/spindle-[0-9]*[0-9].jar):target/classes" \
  TrainDigits . trained.sdfb | grep -E "(9[7-9]|100)\.[0-9]% of the held-out"
"$root/build/release/bin/spindle" run trained.sdfb --input image=sample.npy | grep probabilities
