"""Fails unless each C, C++ and Java listing of the manual is in a file that the build compiles."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ("bindings", "examples", "include", "src", "tests_cpu", "tests_gpu")
LISTING = re.compile(r"^ *```(?:c|cpp|java)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def essence(code: str) -> str:
    """Without what formatters and linters change, comments, includes and assertions."""
    return re.sub(r"//.*|#include.*|\bassert[A-Z].*|\bconst\b|\s", "", code)


def main() -> None:
    files = [path for name in SOURCES for path in (ROOT / name).rglob("*")]
    code = "\n".join(essence(path.read_text()) for path in files if path.suffix in (".h", ".c", ".cpp", ".java"))
    untested = [
        f"{page.relative_to(ROOT)}: no compiled file has this listing:\n{listing}"
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
        for listing in LISTING.findall(page.read_text())
        if essence(listing) not in code
    ]
    if untested:
        sys.exit("\n".join(untested))


if __name__ == "__main__":
    main()
