"""Times one peer on one model in this process, and prints what `spindle bench --json` prints."""

import argparse
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from peers import PEERS, Run
from suite import ModelFiles

WARM_UP_SECONDS = 0.2
FEWEST_RUNS = 3


def memory_mb(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def time_runs(run: Run, seconds: float) -> list[float]:
    """Milliseconds for each of as many runs as fit."""
    times: list[float] = []
    now = time.perf_counter()
    deadline = now + seconds
    while now < deadline or len(times) < FEWEST_RUNS:
        run()
        start, now = now, time.perf_counter()
        times.append((now - start) * 1e3)
    return times


def time_callers(runs: list[Run], seconds: float) -> list[float]:
    with ThreadPoolExecutor(len(runs)) as pool:
        others = [pool.submit(time_runs, run, seconds) for run in runs[1:]]
        return time_runs(runs[0], seconds) + [ms for other in others for ms in other.result()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--cached", action="store_true")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--callers", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--precision", default="f32", help="OpenVINO alone has a choice")
    parser.add_argument("--output", type=Path)
    args = parser.parse_args()

    files = ModelFiles(args.model, args.batch, args.folder)
    inputs = files.inputs()
    peer = PEERS[args.peer](files, args.threads, args.callers, args.cache)
    peer.precision = args.precision
    interpreter_mb = memory_mb("VmRSS")

    start = time.perf_counter()
    peer.load(cached=args.cached)
    loaded = time.perf_counter()
    first = peer.bind(inputs)
    output = first()
    ran = time.perf_counter()
    if args.output:
        np.save(args.output, output)

    runs = [first, *(peer.bind(inputs) for _ in range(args.callers - 1))]
    time_callers(runs, min(WARM_UP_SECONDS, args.seconds))
    began = time.perf_counter()
    times = time_callers(runs, args.seconds)
    figures = {
        "runs_per_s": len(times) / (time.perf_counter() - began),
        "median_ms": float(np.median(times)),
        "load_ms": (loaded - start) * 1e3,
        "first_run_ms": (ran - loaded) * 1e3,
        "peak_rss_mb": memory_mb("VmHWM") - interpreter_mb,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
