"""Times Spindle beside its peers. Engines take turns, each in its own process, and their outputs are checked."""

import argparse
import json
import re
import sys
import tempfile
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import floors
import report
from suite import MODELS_DIR, ROOT, SPINDLE, SUITE, TOLERANCE, ModelFiles, relative_error
from turns import AVX2_SWITCHES, ENGINES, REFERENCE_ENGINE, SPINDLE_ENGINE, Contestant, Settings, absence, execute

# A turn from the cached form is for its start-up; it needs only enough runs to know a steady one.
CACHED_TURN_SECONDS = 0.05
# ONNX Runtime has no bf16, so that is compared with f32.
TOLERANCES = {"f32": TOLERANCE, "bf16": 3e-2, "int8": 3e-2}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--models", nargs="+", default=SUITE, help="names as for export.py")
    parser.add_argument("--engines", nargs="+", default=ENGINES, choices=ENGINES)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.5, help="timed part of a turn")
    parser.add_argument("--threads", type=int, default=2, help="threads in all")
    parser.add_argument("--batch", type=int, default=1, help="batch size")
    parser.add_argument("--callers", type=int, default=1, help="threads that run one model at once")
    parser.add_argument("--avx2", action="store_true", help="cap at AVX2, and leave out peers that cannot")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32", help="int8 is for quantized files")
    parser.add_argument("--no-cached", action="store_true", help="skip start-up from cached forms")
    parser.add_argument("--folder", type=Path, default=MODELS_DIR, help="where the models are")
    parser.add_argument("--spindle", type=Path, default=SPINDLE, help="the program to time")
    parser.add_argument("--json", type=Path, default=ROOT / "build" / "compare.json", help="where results go")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw")
    return parser.parse_args()


def describe_machine(args: argparse.Namespace) -> dict[str, Any]:
    variables = {"SPINDLE_THREADS": str(args.threads), **(AVX2_SWITCHES[SPINDLE_ENGINE] if args.avx2 else {})}
    caches = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return {
        "cache_bytes": max((int(size.read_text().rstrip("K\n")) * 1024 for size in caches), default=0),
        "cpu": next(iter(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())), "unknown CPU"),
        "versions": {engine: version(engine) for engine in args.engines if engine != SPINDLE_ENGINE},
        **json.loads(execute([args.spindle.with_name("spindle_ceilings")], variables)),
    }


def compare_on(files: ModelFiles, settings: Settings, args: argparse.Namespace, scratch: Path) -> dict[str, Any]:
    reference = Contestant(REFERENCE_ENGINE, files, settings, args.spindle, scratch / REFERENCE_ENGINE)
    expected = reference.prepare()
    contestants = []
    results: dict[str, Any] = {}
    for engine in args.engines:
        if reason := absence(engine, files, settings):
            print(f"{files.name}: {engine} is left out: {reason}", file=sys.stderr)
            continue
        contestant = replace(reference, engine=engine, scratch=scratch / engine)
        output = expected if engine == REFERENCE_ENGINE else contestant.prepare()
        results[engine] = {"error": relative_error(output, expected), "turns": [], "cached_turns": []}
        contestants.append(contestant)
    for _ in range(args.rounds):
        for contestant in contestants:
            result = results[contestant.engine]
            result["turns"].append(contestant.take_turn(args.seconds, cached=False))
            if not args.no_cached:
                result["cached_turns"].append(contestant.take_turn(CACHED_TURN_SECONDS, cached=True))
    return {"engines": results, **floors.work(files)}


def main() -> None:
    args = parse_arguments()
    settings = Settings(args.threads, args.callers, args.avx2, args.precision)
    models = [ModelFiles(name, args.batch, args.folder.resolve()) for name in args.models]
    if missing := [files.name for files in models if not files.onnx.exists()]:
        sys.exit(f"export these first: export.py --batch {args.batch} {' '.join(missing)}")

    results: dict[str, Any] = {
        "settings": {**asdict(settings), "batch": args.batch, "rounds": args.rounds},
        "machine": describe_machine(args),
        "models": {},
    }
    args.json.parent.mkdir(parents=True, exist_ok=True)
    for files in models:
        print(f"timing {files.name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            results["models"][files.name] = compare_on(files, settings, args, Path(scratch))
        args.json.write_text(json.dumps(results, indent=1))

    report.publish(results, args.chart)
    wrong = [
        f"{engine} on {name} ({result['error']:.1e})"
        for name, model in results["models"].items()
        for engine, result in model["engines"].items()
        if result["error"] > TOLERANCES[args.precision]
    ]
    if wrong:
        sys.exit(f"outputs differ from ONNX Runtime's: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
