"""Converts the models of export.py for ncnn with pnnx, and keeps those whose output then matches PyTorch's."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

import networks
from peers import with_float_mask
from suite import MODELS_DIR, SUITE, TOLERANCE, Arrays, ModelFiles, relative_error

PNNX_TYPES = {"float32": "f32", "int64": "i64"}
SUFFIXES = ("ncnn.param", "ncnn.bin")


def conversion_error(source: Path, inputs: Arrays, expected: NDArray[np.generic]) -> float:
    """Both tools get their own process, as they crash on what they lack."""
    shapes = ",".join(f"{list(array.shape)}{PNNX_TYPES[array.dtype.name]}" for array in inputs.values())
    pnnx = [str(Path(sys.executable).with_name("pnnx")), source.name, f"inputshape={shapes.replace(' ', '')}", "fp16=0"]
    ncnn = [sys.executable, str(Path(__file__).with_name("peer_bench.py").resolve()), "ncnn", source.stem]
    ncnn += ["--folder=.", "--cache=.", "--batch=1", "--threads=1", "--callers=1", "--seconds=0", "--output=out.npy"]
    for command in (pnnx, ncnn):
        if subprocess.run(command, cwd=source.parent, capture_output=True, check=False).returncode:
            return float("inf")
    return relative_error(np.load(source.with_name("out.npy")), expected)


def convert(files: ModelFiles, scratch: Path) -> bool:
    """pnnx prefers TorchScript, but converts some networks only from ONNX."""
    network, inputs = networks.build(files.name, 1)
    inputs = with_float_mask(inputs)
    arguments = tuple(torch.from_numpy(array) for array in inputs.values())
    trial = ModelFiles("model", 1, scratch)
    trial.save_inputs(inputs)
    with torch.no_grad():
        expected = network(*arguments).numpy()
        torch.jit.trace(network, arguments).save(trial.path("pt"))
    shutil.copyfile(files.onnx, trial.onnx)
    if not any(conversion_error(source, inputs, expected) <= TOLERANCE for source in (trial.path("pt"), trial.onnx)):
        return False
    for suffix in SUFFIXES:
        shutil.copyfile(trial.path(suffix), files.path(suffix))
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=SUITE)
    parser.add_argument("--folder", type=Path, default=MODELS_DIR)
    args = parser.parse_args()

    warnings.simplefilter("ignore")
    for name in args.models:
        files = ModelFiles(name, 1, args.folder)
        if files.path("ncnn.bin").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            print(f"{name}: {'converted' if convert(files, Path(scratch)) else 'no conversion matches'}", flush=True)


if __name__ == "__main__":
    main()
