"""Checks the gradient of every parameter of whole networks against PyTorch's."""

import argparse
import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from training_tasks import PROGRAM, Task, build

TOLERANCE = 1e-3
Gradients = dict[str, NDArray[np.floating]]


def torch_gradients(task: Task, dtype: torch.dtype, *, batch_statistics: bool) -> Gradients:
    task = copy.deepcopy(task)
    task.network.to(dtype).train(batch_statistics)
    task.inputs = {name: x.to(dtype) if x.is_floating_point() else x for name, x in task.inputs.items()}
    task.loss().backward()
    return {name: parameter.grad.numpy() for name, parameter in task.network.named_parameters()}


def worst_error(actual: Gradients, expected: Gradients) -> tuple[float, str]:
    """The largest relative L2 error of any parameter.

    Some gradients are zero but for rounding, as that of attention's key bias is, so no norm counts as less than a
    thousandth of the median one.
    """
    least = 1e-3 * float(np.median([np.linalg.norm(gradient) for gradient in expected.values()]))
    return max(
        (float(np.linalg.norm(actual[name] - gradient)) / max(float(np.linalg.norm(gradient)), least), name)
        for name, gradient in expected.items()
    )


def check(case: str, program: Path, *, batch_statistics: bool) -> bool:
    name, _, batch = case.partition(":")
    task = build(name, int(batch))
    expected = torch_gradients(task, torch.float64, batch_statistics=batch_statistics)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        task.write(folder)
        (folder / "gradients").mkdir()
        subprocess.run(
            [program, "gradients" if batch_statistics else "gradients-with-fixed-statistics", folder], check=True
        )
        actual = {name: np.load(folder / "gradients" / f"{name}.npy") for name in expected}
    error, where = worst_error(actual, expected)
    theirs, _ = worst_error(torch_gradients(task, torch.float32, batch_statistics=batch_statistics), expected)
    print(f"{case}: {len(expected)} parameters; worst {error:.1e} ({where}); PyTorch in f32 {theirs:.1e}", flush=True)
    return error <= TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["resnet18:2", "minilm:2"], help="NAME[@SIZE]:BATCH")
    parser.add_argument("--fixed-statistics", action="store_true", help="run batch norms as in inference")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    results = [check(case, args.program, batch_statistics=not args.fixed_statistics) for case in args.cases]
    sys.exit(0 if all(results) else f"a gradient is off by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
