"""Checks and times the models of trained_export.py beside ONNX Runtime, at each of their input sizes."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from peer_bench import WARM_UP_SECONDS, time_runs
from peers import OnnxRuntime
from report import with_spread
from suite import GENERATOR, SPINDLE, TRAINED_DIR, Arrays, ModelFiles, case_files, relative_error
from turns import execute, input_arguments

TOLERANCE = 1e-3
GENERATED_TOKENS = 64
# The generator's case that has a prompt and an empty cache.
PROMPT_CASE = 1
LARGEST_REFERENCE_SHARE = 0.02


@dataclass(frozen=True)
class Row:
    title: str
    ours: list[float]
    theirs: list[float]
    agreement: str
    faults: list[str]

    @property
    def lead(self) -> float:
        return median(self.theirs) / median(self.ours)


def generate(session: Any, inputs: Arrays, length: int) -> list[int]:  # noqa: ANN401
    names = [value.name for value in session.get_inputs()]
    tokens: list[int] = []
    while len(tokens) < length:
        logits, *cache = session.run(None, inputs)
        tokens.append(int(logits.argmax()))
        inputs = dict(zip(names, [np.array([tokens[-1:]]), *cache], strict=True))
    return tokens


def peer_turn(args: argparse.Namespace) -> None:
    """Prints ONNX Runtime's time, and saves its outputs."""
    model = ModelFiles(args.models[0], folder=args.folder)
    peer = OnnxRuntime(model, args.threads, 1, args.scratch)
    peer.load(cached=False)
    inputs = case_files(model, args.peer_case).inputs()
    if args.peer_generates:
        generate(peer.session, inputs, 2)
        began = time.perf_counter()
        tokens = generate(peer.session, inputs, GENERATED_TOKENS)
        print(json.dumps({"median_ms": (time.perf_counter() - began) * 1e3, "tokens": tokens}))
        return
    names = [value.name for value in peer.session.get_outputs()]
    np.savez(args.scratch / "expected.npz", **dict(zip(names, peer.session.run(None, inputs), strict=True)))
    run = peer.bind(inputs)
    deadline = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < deadline:
        run()
    print(json.dumps({"median_ms": median(time_runs(run, args.seconds))}))


@dataclass(frozen=True)
class Comparison:
    args: argparse.Namespace
    model: ModelFiles
    scratch: Path

    def execute(self, *command: str | Path) -> str:
        return execute(list(command), {"SPINDLE_THREADS": str(self.args.threads)})

    def take_turns(self, ours: list[str | Path], peer_options: list[str]) -> list[list[dict[str, Any]]]:
        settings = [f"--{name}={getattr(self.args, name)}" for name in ("folder", "threads", "seconds")]
        theirs = [sys.executable, __file__, self.model.name, *settings, f"--scratch={self.scratch}", *peer_options]
        rounds = [[json.loads(self.execute(*command)) for command in (ours, theirs)] for _ in range(self.args.rounds)]
        return [list(turns) for turns in zip(*rounds, strict=True)]

    def worst_error(self, inputs: list[str]) -> float:
        expected = np.load(self.scratch / "expected.npz")
        paths = {name: self.scratch / f"output{index}.npy" for index, name in enumerate(expected)}
        outputs = [f"--output={name}={path}" for name, path in paths.items()]
        self.execute(self.args.spindle, "run", self.model.onnx, *inputs, *outputs)
        return max(relative_error(np.load(path), expected[name]) for name, path in paths.items())

    def slow_reference_ops(self, inputs: list[str]) -> list[str]:
        trace = self.scratch / "trace.json"
        self.execute(self.args.spindle, "profile", self.model.onnx, *inputs, "--runs=3", f"--trace={trace}")
        steps = [event for event in json.loads(trace.read_text())["traceEvents"] if "cat" in event]
        shares: Counter[str] = Counter()
        for step in steps:
            if step["cat"] == "reference":
                shares[step["args"]["op"]] += step["args"]["median_us"]
        total = sum(step["args"]["median_us"] for step in steps)
        return [
            f"{op} takes {taken / total:.0%} on its reference kernel"
            for op, taken in shares.items()
            if taken > LARGEST_REFERENCE_SHARE * total
        ]

    def run_case(self, index: int) -> Row:
        case = case_files(self.model, index)
        inputs = input_arguments(case.input_paths())
        command = [self.args.spindle, "bench", self.model.onnx, *inputs, "--json", f"--seconds={self.args.seconds}"]
        turns = self.take_turns(command, [f"--peer-case={index}"])
        ours, theirs = ([turn["median_ms"] for turn in taken] for taken in turns)
        error = self.worst_error(inputs)
        shapes = dict.fromkeys("x".join(map(str, array.shape)) for array in case.inputs().values() if array.ndim > 1)
        faults = self.slow_reference_ops(inputs) + ["the outputs differ"] * (error > TOLERANCE)
        return Row(f"{self.model.name}, {' and '.join(shapes)}", ours, theirs, f"{error:.0e}", faults)

    def run_generation(self) -> Row:
        prefix = case_files(self.model, PROMPT_CASE).path("in.")
        command = [self.args.spindle.with_name("spindle_generate"), self.model.onnx, prefix, str(GENERATED_TOKENS)]
        turns = self.take_turns(command, [f"--peer-case={PROMPT_CASE}", "--peer-generates"])
        ours, theirs = ([turn["median_ms"] for turn in taken] for taken in turns)
        same = len({tuple(turn["tokens"]) for taken in turns for turn in taken}) == 1
        title = f"{self.model.name}, generating {GENERATED_TOKENS} tokens"
        return Row(title, ours, theirs, "same tokens" if same else "other tokens", ["the tokens differ"] * (not same))

    def rows(self) -> Iterator[Row]:
        yield from map(self.run_case, takewhile(lambda i: case_files(self.model, i).input_paths(), count()))
        if self.model.name == GENERATOR:
            yield self.run_generation()


def compare(args: argparse.Namespace, scratch: Path) -> None:
    print("| One run, ms | Spindle | ONNX Runtime | Lead | Error |\n| --- | ---: | ---: | ---: | ---: |")
    leads, faults = [], []
    for name in args.models or sorted(path.stem for path in args.folder.glob("*.onnx")):
        rows = list(Comparison(args, ModelFiles(name, folder=args.folder), scratch).rows())
        for row in rows:
            cells = [row.title, with_spread(row.ours), with_spread(row.theirs), f"{row.lead:.2f}x", row.agreement]
            print(f"| {' | '.join(cells)} |", flush=True)
            faults += [f"{row.title}: {fault}" for fault in row.faults]
        leads.append(geometric_mean(row.lead for row in rows))
    print(f"| Geometric mean over the models | | | **{geometric_mean(leads):.2f}x** | |")
    if faults:
        sys.exit("\n".join(faults))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: all that have been exported")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.25, help="timed part of a turn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=TRAINED_DIR)
    parser.add_argument("--spindle", type=Path, default=SPINDLE)
    parser.add_argument("--peer-case", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--peer-generates", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer_case is not None:
        peer_turn(args)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(args, Path(scratch))


if __name__ == "__main__":
    main()
