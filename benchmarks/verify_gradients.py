"""Checks the f32 gradient of every parameter of whole networks against PyTorch's in f64.

A ReLU whose input is within rounding of zero may open in one run and not in another, and one such unit moves a CNN's
gradients by more than the tolerance; PyTorch's own f32 and f64 runs differ in this way. So the check has PyTorch take
Spindle's side at each ReLU, once their results are seen to agree. The plain differences are printed beside it.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from training_tasks import PROGRAM, Task, build

TOLERANCE = 1e-3
Gradients = dict[str, NDArray[np.floating]]


class Follower:
    """A forward hook that gives each ReLU the result, and so the open units, that it had in Spindle."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.calls = 0
        self.units = 0
        self.flipped = 0

    def __call__(self, module: nn.Module, inputs: tuple[torch.Tensor], own: torch.Tensor) -> torch.Tensor:
        ours = torch.from_numpy(np.load(self.folder / f"relu{self.calls}.npy")).to(own.dtype)
        self.calls += 1
        if (error := float((ours - own.detach()).abs().max())) > TOLERANCE:
            sys.exit(f"ReLU {self.calls} is off by {error:.1e}")
        top = 6 if isinstance(module, nn.ReLU6) else torch.inf
        is_open = (ours > 0) & (ours < top)
        self.units += ours.numel()
        self.flipped += int((is_open != ((own > 0) & (own < top))).sum())
        return ours + (inputs[0] - inputs[0].detach()) * is_open


def torch_gradients(task: Task, dtype: torch.dtype, follower: Follower | None = None) -> Gradients:
    task = copy.deepcopy(task)
    task.network.to(dtype).train()
    task.inputs = {name: x.to(dtype) if x.is_floating_point() else x for name, x in task.inputs.items()}
    for module in task.network.modules():
        if follower and isinstance(module, nn.ReLU | nn.ReLU6):
            module.inplace = False
            module.register_forward_hook(follower)
    task.loss().backward()
    return {name: parameter.grad.numpy() for name, parameter in task.network.named_parameters()}


def worst_error(actual: Gradients, expected: Gradients) -> float:
    """The largest relative L2 error of any parameter.

    Some gradients are zero but for rounding, as that of attention's key bias is, so no norm counts as less than a
    hundredth of the median one.
    """
    least = 1e-2 * float(np.median([np.linalg.norm(gradient) for gradient in expected.values()]))
    norms = {name: max(float(np.linalg.norm(gradient)), least) for name, gradient in expected.items()}
    return float(np.max([np.linalg.norm(actual[name] - expected[name]) / norm for name, norm in norms.items()]))


def check(case: str, program: Path) -> bool:
    name, _, batch = case.partition(":")
    task = build(name, int(batch))
    plain = torch_gradients(task, torch.float64)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        task.write(folder, training=True)
        subprocess.run([program, "gradients", folder], check=True)
        actual = {name: np.load(folder / f"{name}-grad.npy") for name in plain}
        follower = Follower(folder)
        error = worst_error(actual, torch_gradients(task, torch.float64, follower))
    theirs = worst_error(torch_gradients(task, torch.float32), plain)
    cells = [case, len(plain), f"{follower.flipped} of {follower.units}"]
    cells += [f"{figure:.1e}" for figure in (error, worst_error(actual, plain), theirs)]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return error <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["resnet18:2", "minilm:2", "lstm:4"], help="NAME[@SIZE]:BATCH")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    print("| Network | Parameters | ReLU units that flip | Error | Plain | PyTorch's f32, plain |")
    print("|---|---:|---:|---:|---:|---:|")
    results = [check(case, args.program) for case in args.cases]
    sys.exit(0 if all(results) else f"a gradient is off by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
