#!/usr/bin/env bash
# check_standalone.sh LIBRARY EXPORTS: the library needs only glibc 2.28, exports only names that match the pattern
# EXPORTS, and names no folder of the machine that built it.
set -euo pipefail
library=$1
status=0

# refuse WHAT FINDINGS
refuse() {
  if [[ -n $2 ]]; then
    printf '%s %s:\n%s\n' "$library" "$1" "$2"
    status=1
  fi
}

dynamic=$(readelf --dynamic "$library")
exports=$(nm --dynamic --defined-only --format=just-symbols "$library")
refuse "needs more than glibc" "$(grep NEEDED <<<"$dynamic" | grep -Ev '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)')"
refuse "has a search path" "$(grep PATH <<<"$dynamic")"
refuse "needs a newer glibc" "$(readelf --version-info "$library" | grep -E 'GLIBC_2\.(29|[3-9][0-9])')"
refuse "exports more than its API" "$(grep -Ev "^($2)" <<<"$exports")"
refuse "has debug symbols" "$(readelf --sections --wide "$library" | grep -F .debug_)"
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
refuse "names the build's folders" "$(strings "$library" | grep -F -e "$root/" -e "${CMAKE_PREFIX_PATH:-$root}/")"
exit "$status"
