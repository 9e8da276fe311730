#!/usr/bin/env bash
# make_archive.sh BUILD NAME: writes NAME.tar.gz, a copy of the installed files that works in any folder.
set -euo pipefail
folder=$2
remove_rpath=$(dirname "${BASH_SOURCE[0]}")/../cmake/remove_rpath.cmake

cmake --install "$1" --strip --prefix "$folder" >/dev/null
# It needs the toolchain's own oneDNN and OpenMP.
rm -f "$folder/lib/libspindle_onednn.so"
cmake -DLIBRARY="$folder/lib/libspindle.so" -P "$remove_rpath" >/dev/null
cmake -DLIBRARY="$folder/bin/spindle" -DINSTEAD="\$ORIGIN/../lib" -P "$remove_rpath" >/dev/null
tar --create --gzip --file "$folder.tar.gz" --owner=0 --group=0 --remove-files --directory "${folder%/*}" "${folder##*/}"
