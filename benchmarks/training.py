"""Times a whole training step (forward, cross-entropy, backward, update) beside PyTorch's eager mode."""

import argparse
import copy
import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import torch

from report import with_spread
from suite import MODELS_DIR
from training_tasks import PROGRAM, Task, build
from turns import execute

FIRST_STEPS = 3
LOSS_TOLERANCE = 2e-3


def stepper(task: Task, optimizer: str, *, channels_last: bool) -> Callable[[], float]:
    """The fused optimisers are PyTorch's fastest on a CPU."""
    task = copy.deepcopy(task)
    if channels_last:
        task.network.to(memory_format=torch.channels_last)
        task.inputs = {name: x.contiguous(memory_format=torch.channels_last) for name, x in task.inputs.items()}
    parameters = task.network.train().parameters()
    update = (
        torch.optim.Adam(parameters, 1e-4, fused=True)
        if optimizer == "adam"
        else torch.optim.SGD(parameters, 1e-3, momentum=0.9, fused=True)
    )

    def step() -> float:
        update.zero_grad()
        loss = task.loss()
        loss.backward()
        update.step()
        return float(loss.item())

    return step


def median_ms(step: Callable[[], float], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < FIRST_STEPS or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return 1e3 * median(times)


def keep_freed_memory() -> None:
    """By default glibc hands large blocks back, and PyTorch loses a tenth of a large step to faulting them in again."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)


def compare(case: str, args: argparse.Namespace) -> float:
    """Prints a row, and returns Spindle's lead. PyTorch gets the faster of its two layouts for images."""
    name, _, batch = case.partition(":")
    task = build(name, int(batch))
    folder = args.folder / f"{name}-{batch}"
    if not (folder / "model.onnx").exists():
        task.write(folder)
    has_images = all(x.ndim == 4 for x in task.inputs.values())
    steps = [stepper(task, args.optimizer, channels_last=last) for last in (False, True)[: 1 + has_images]]
    expected, *_ = [[step() for _ in range(FIRST_STEPS)] for step in steps]
    step = min(steps, key=lambda step: median_ms(step, args.seconds))

    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(args.rounds):
        command = [args.program, "time", folder, args.optimizer, str(args.seconds)]
        figures = json.loads(execute(command, {"SPINDLE_THREADS": str(args.threads)}))
        if not np.allclose(figures["losses"], expected, rtol=LOSS_TOLERANCE):
            sys.exit(f"{name}: the first losses are {figures['losses']}, but PyTorch's are {expected}")
        ours.append(figures["median_ms"])
        theirs.append(median_ms(step, args.seconds))
    lead = median(theirs) / median(ours)
    print(f"| {name} | {batch} | {with_spread(ours)} | {with_spread(theirs)} | {lead:.2f}x |", flush=True)
    return lead


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["mlp:128", "lenet:64", "resnet18:16"], help="NAME[@SIZE]:BATCH")
    parser.add_argument("--optimizer", choices=["sgd", "adam"], default="sgd")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.0, help="of steps in each turn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=MODELS_DIR / "training")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(args.threads)
    # As Spindle does. Gradients that fade into denormals would otherwise slow PyTorch down.
    torch.set_flush_denormal(True)
    print("| Model | Batch | Spindle, ms | PyTorch, ms | Lead |\n|---|---:|---:|---:|---:|")
    leads = [compare(case, args) for case in args.cases]
    print(f"\nGeometric mean: {geometric_mean(leads):.2f}x")


if __name__ == "__main__":
    main()
