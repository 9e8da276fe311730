"""Times eager ops through the C API beside NumPy and PyTorch, whose times include their Python calls."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

import c_api
from eager_cases import FAMILIES, FORMS, Case, Form

ENGINES = ("spindle", "numpy", "torch")
# Of f32 sums over two million elements, the peers' own errors come near it.
TOLERANCE = 1e-3


def chosen(pattern: str) -> Iterator[tuple[str, str, Case, Form]]:
    for label, form in FORMS.items():
        for family, cases in FAMILIES.items():
            for case in cases:
                if (case.takes_integers or form.dtype != "int32") and re.search(pattern, f"{case.name} {label}"):
                    yield family, label, case, form


def peer_call(engine: str, case: Case, inputs: list[np.ndarray]) -> Callable[[], object] | None:
    function = getattr(case, engine)
    return function and partial(function, *(map(torch.from_numpy, inputs) if engine == "torch" else inputs))


def seconds_per_call(repeat: Callable[[int], None], seconds: float) -> float:
    """The median of five batches, which together take about `seconds`; or one call, if that is far longer."""

    def batch(times: int) -> float:
        start = time.perf_counter()
        repeat(times)
        return (time.perf_counter() - start) / times

    batch(1)
    if (once := batch(1)) > 2 * seconds:
        return once
    times = max(1, int(seconds / 5 / once))
    return statistics.median(batch(times) for _ in range(5))


def repeat_call(call: Callable[[], object], times: int) -> None:
    for _ in range(times):
        call()


def measure(engine: str, args: argparse.Namespace) -> Iterator[float]:
    for _, _, case, form in chosen(args.filter):
        inputs = [form.input(name) for name in case.inputs.split()]
        if engine == "spindle":
            yield seconds_per_call(c_api.Call(case.op, inputs, case.arguments).repeat, args.seconds)
        elif call := peer_call(engine, case, inputs):
            yield seconds_per_call(partial(repeat_call, call), args.seconds)
        else:
            yield float("inf")


def agrees(case: Case, form: Form) -> bool:
    inputs = [form.input(name) for name in case.inputs.split()]
    call = peer_call("torch", case, inputs)
    assert call is not None
    ours, expected = c_api.Call(case.op, inputs, case.arguments).result(), np.asarray(call(), np.float64)
    error = np.linalg.norm(ours - expected) if ours.shape == expected.shape else np.inf
    return bool(error <= TOLERANCE * np.linalg.norm(expected) or case.is_random)


def take_turn(engine: str, args: argparse.Namespace) -> list[float]:
    threads = dict.fromkeys(("SPINDLE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(args.threads))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | threads
    return json.loads(subprocess.check_output([sys.executable, *sys.argv, "--engine", engine], env=environment))


def report(args: argparse.Namespace) -> bool:
    rounds = [[take_turn(engine, args) for engine in ENGINES] for _ in range(args.rounds)]
    leads: dict[tuple[str, str], list[float]] = {}
    right = True
    print(f"{'microseconds':56}{''.join(f'{engine:>11}' for engine in ENGINES)}    lead")
    for times, (family, label, case, form) in zip(np.median(rounds, axis=0).T, chosen(args.filter), strict=True):
        lead, same = min(times[1:]) / times[0], agrees(case, form)
        leads.setdefault((family, label), []).append(lead)
        right &= same
        columns = "".join(f"{1e6 * seconds:11.2f}" for seconds in times)
        print(f"{case.name[:46]:47}{label:9}{columns}{lead:7.2f}x{' DIFFERS' * (not same)}")
    print(f"\nGeometric mean and lowest\n| Family | {' | '.join(FORMS)} |")
    for family in FAMILIES:
        groups = [leads.get((family, label)) for label in FORMS]
        cells = [f"{statistics.geometric_mean(group):.1f}x ({min(group):.2f})" if group else "" for group in groups]
        print(f"| {family} | {' | '.join(cells)} |")
    every = [lead for group in leads.values() for lead in group]
    print(
        f"{len(every)} cases: {statistics.geometric_mean(every):.2f}x; {sum(lead < 0.9 for lead in every)} under 0.9x"
    )
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--filter", default="", help="a regular expression for the cases' names")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.005, help="timed part of each case in a turn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--engine", choices=ENGINES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.engine:
        print(json.dumps(list(measure(args.engine, args))))
    elif not report(args):
        sys.exit("results differ from PyTorch's")


if __name__ == "__main__":
    main()
