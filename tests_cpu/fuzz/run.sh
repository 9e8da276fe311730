#!/usr/bin/env bash
# run.sh BUILD READER [ARGS]: fuzzes one reader, from the files that the tests make. ARGS go to libFuzzer.
set -euo pipefail
build=$1 reader=$2
seeds=$build/release/seeds corpus=$build/corpus/$reader

if [[ ! -d $seeds ]]; then
  rm -rf "$seeds.new"
  mkdir "$seeds.new"
  SPINDLE_FUZZ_SEEDS=$seeds.new "$build/release/bin/formats_tests" >/dev/null
  cp "$build"/release/tests_cpu/nd4j_cases/*.fb "$seeds.new"
  # Many are no models, or bad ones on purpose.
  for file in "$seeds.new"/*; do "$build/release/bin/spindle" convert "$file" "$file.sdfb" &>/dev/null || true; done
  mv "$seeds.new" "$seeds"
fi

mkdir -p "$corpus"
SPINDLE_FUZZ_READER=$reader exec "$build/sanitize/bin/spindle_fuzzer" -max_total_time=900 -max_len=16384 -timeout=30 \
  -malloc_limit_mb=512 -artifact_prefix="$build/corpus/$reader-" "${@:3}" "$corpus" "$seeds"
