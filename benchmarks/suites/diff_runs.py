"""Compares two JSON files of the suites, case by case."""

import argparse
import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

NANOSECONDS = {"ns": 1.0, "us": 1e3, "ms": 1e6, "s": 1e9}


def read_times(path: Path) -> dict[str, float]:
    """Each case's wall time in nanoseconds: the median, if it was repeated."""
    times: dict[str, list[float]] = defaultdict(list)
    try:
        for run in json.loads(path.read_text())["benchmarks"]:
            if run.get("aggregate_name", "median") == "median":
                name = run["run_name"].removesuffix("/real_time")
                times[name].append(run["real_time"] * NANOSECONDS[run["time_unit"]])
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"{path}: not a readable run of the suites ({type(error).__name__}: {error})")
    return {name: statistics.median(values) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path)
    parser.add_argument("--threshold", type=float, default=10, help="list changes of this many percent or more")
    args = parser.parse_args()
    before, after = read_times(args.before), read_times(args.after)
    speedups = {name: before[name] / after[name] for name in before if name in after}
    if not speedups:
        sys.exit("the two runs have no case in common")

    width = max(map(len, speedups))
    print(f"{'case':{width}} {'before, ns':>14} {'after, ns':>14} {'speed-up':>9}")
    for name, speedup in sorted(speedups.items(), key=lambda item: item[1]):
        if max(speedup, 1 / speedup) >= 1 + args.threshold / 100:
            print(f"{name:{width}} {before[name]:14,.0f} {after[name]:14,.0f} {speedup:8.2f}x")
    print(f"Geometric mean of {len(speedups)} cases: {statistics.geometric_mean(speedups.values()):.2f}x")
    for path, times in (args.before, before), (args.after, after):
        if len(times) > len(speedups):
            print(f"Only in {path}: {len(times) - len(speedups)} cases")


if __name__ == "__main__":
    main()
