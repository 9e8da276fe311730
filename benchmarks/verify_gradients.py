"""Checks the f32 gradient of every parameter of whole networks against PyTorch's in f64.

A ReLU whose input is within rounding of zero may open in one run and not in another, and one such unit moves a CNN's
gradients by more than the tolerance; PyTorch's own f32 and f64 runs differ in this way. So the check has PyTorch take
Spindle's side at each ReLU, once their results are seen to agree. The plain differences are printed beside it.
"""

import argparse
import copy
import itertools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from training_tasks import PROGRAM, Task, build

TOLERANCE = 1e-3
Gradients = dict[str, NDArray[np.floating]]


def open_units(module: nn.Module, result: torch.Tensor) -> torch.Tensor:
    return (result > 0) & (result < (6 if isinstance(module, nn.ReLU6) else torch.inf))


class Rectifiers:
    """Forward hooks that meet each ReLU in turn, with the result that it had in Spindle."""

    def __init__(self, folder: Path) -> None:
        self.results = (torch.from_numpy(np.load(folder / f"relu{i}.npy")) for i in itertools.count())
        self.units = 0
        self.flipped = 0

    def compare(self, module: nn.Module, _: tuple[torch.Tensor], own: torch.Tensor) -> None:
        ours = next(self.results)
        if not (error := float((ours - own.detach()).norm() / own.detach().norm())) <= TOLERANCE:
            sys.exit(f"a ReLU's result is off by {error:.1e}")
        self.units += ours.numel()
        self.flipped += int((open_units(module, ours) != open_units(module, own)).sum())

    def follow(self, module: nn.Module, inputs: tuple[torch.Tensor], own: torch.Tensor) -> torch.Tensor:
        """Keeps PyTorch's values, but lets the gradient through where Spindle's units are open."""
        return own.detach() + (inputs[0] - inputs[0].detach()) * open_units(module, next(self.results))


def torch_gradients(
    task: Task, dtype: torch.dtype, hook: Callable[..., torch.Tensor | None] | None = None
) -> Gradients:
    task = copy.deepcopy(task)
    task.network.to(dtype).train()
    task.inputs = {name: x.to(dtype) if x.is_floating_point() else x for name, x in task.inputs.items()}
    for module in task.network.modules():
        if hook and isinstance(module, nn.ReLU | nn.ReLU6):
            module.inplace = False
            module.register_forward_hook(hook)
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
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        task.write(folder, training=True)
        subprocess.run([program, "gradients", folder], check=True)
        seen = Rectifiers(folder)
        plain = torch_gradients(task, torch.float64, seen.compare)
        actual = {name: np.load(folder / f"{name}-grad.npy") for name in plain}
        error = worst_error(actual, torch_gradients(task, torch.float64, Rectifiers(folder).follow))
    theirs = worst_error(torch_gradients(task, torch.float32), plain)
    cells = [case, len(plain), f"{seen.flipped} of {seen.units}"]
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
