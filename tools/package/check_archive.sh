#!/usr/bin/env bash
# check_archive.sh ARCHIVE: uses the native archive, and then the sources, from projects outside the checkout.
# The archive gets the system's compilers and no environment. The sources get the caller's toolchain.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/examples" .
mkdir moved
tar --extract --file "$1" --strip-components=1 --directory moved
digit=(examples/digits/digits.onnx examples/digits/sample.npy)

bare() { env -i PATH=/usr/bin:/bin "$@"; }

# check_app PROGRAM: it runs a model, and catches the error for a file that is none.
check_app() {
  bare "$1" "${digit[@]}" | grep "Prediction: 2"
  local status=0
  bare "$1" "${digit[1]}" "${digit[1]}" 2>error.txt || status=$?
  ((status == 1))
  grep "seems to be a NumPy array" error.txt
}

if grep --recursive --files-with-matches --fixed-strings "$root/" moved; then
  echo "These packaged files name the build's folders" >&2
  exit 1
fi
bytes=$(stat --format=%s moved/lib/libspindle_c.so)
if ((bytes > 13000000)); then
  echo "libspindle_c.so has $bytes bytes, which is over 13 MB" >&2
  exit 1
fi

bare moved/bin/spindle run "${digit[0]}" --input "image=${digit[1]}" | grep probabilities

read -ra flags < <(bare PKG_CONFIG_PATH=moved/lib/pkgconfig "$(command -v pkg-config)" --cflags --libs spindle)
bare cc -std=c99 examples/c/classify_digit.c "${flags[@]}" -o c_app
bare LD_LIBRARY_PATH=moved/lib ./c_app "${digit[@]}" | grep "It is a 2,"

bare "$(command -v cmake)" -S examples/cmake -B found --log-level=WARNING -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null
bare "$(command -v cmake)" --build found >/dev/null
check_app found/app

# A repository of the files as they are now. Unoptimised, they build in a third of the time.
git init --quiet --initial-branch=main repository
git -C repository --work-tree="$root" add --all
git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet --message=sources
cmake -S examples/cmake -B fetched -G Ninja --log-level=WARNING -DSPINDLE_REPOSITORY="file://$work/repository" \
  -DCMAKE_BUILD_TYPE=None >/dev/null
cmake --build fetched --parallel "$(nproc)" --target app -- --quiet
check_app fetched/app
