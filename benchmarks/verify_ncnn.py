"""Checks Spindle's results on ncnn files against the ncnn package's: single layers, and whole models.

A model without a .bin gets generated weights. Its last layer with weights is checked as well as its outputs, since a
softmax can hide an error.
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncnn_cases import Case, all_cases
from ncnn_files import Layer, copy_with_weights, image_shape, output_names, read_layers, write_weights

Arrays = dict[str, NDArray[Any]]
TOLERANCE = 1e-4
# ncnn rounds the activations of an int8 MultiHeadAttention as well as its weights, and Spindle does not.
INT8_ATTENTION_TOLERANCE = 5e-2
STORAGES = ("f32", "f16", "table")
PROGRAM = Path(__file__).parent.parent / "build/release/bin/spindle"


def run_ncnn(param: Path, inputs: Arrays, outputs: list[str]) -> Arrays:
    ncnn: Any = import_module("ncnn")
    with ncnn.Net() as net:
        for lowering in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "packing_layout"):
            setattr(net.opt, f"use_{lowering}", False)
        net.opt.num_threads = 1
        net.opt.lightmode = False
        if net.load_param(str(param)) or net.load_model(str(param.with_suffix(".bin"))):
            raise RuntimeError("ncnn cannot load it")
        with net.create_extractor() as extractor:
            for name, array in inputs.items():
                extractor.input(name, ncnn.Mat(array).clone())
            results = {name: extractor.extract(name) for name in outputs}
            if any(status for status, _ in results.values()):
                raise RuntimeError("ncnn cannot run it")
            return {name: np.array(mat) if mat.dims else np.zeros((0, 6)) for name, (_, mat) in results.items()}


def run_spindle(param: Path, inputs: Arrays, outputs: list[str], args: argparse.Namespace) -> Arrays:
    command = [args.spindle, "run", param, f"--device={args.device}"]
    files = {name: param.with_name(f"{i}.npy") for i, name in enumerate([*inputs, *outputs])}
    for name, array in inputs.items():
        np.save(files[name], array)
    command += [f"--{'input' if name in inputs else 'output'}={name}={file}" for name, file in files.items()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"status {done.returncode}: {done.stderr.strip()}")
    return {name: np.load(files[name]) for name in outputs}


def difference(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    """The relative L2 error. Outside a function's domain, the results may be any NaN or infinity."""
    if ours.shape != theirs.shape:
        raise RuntimeError(f"the shape is {ours.shape}, not {theirs.shape}")
    if ours.ndim == 2 and ours.shape[1] == 6 and len(ours) > 1 and all(np.diff(ours[:, 1]) <= 0):
        # Detections whose scores nearly tie may swap places.
        ours = ours[[np.abs(ours - row).sum(1).argmin() for row in theirs]]
    ours, theirs = (np.where(np.isfinite(x), x, -1).clip(-1e9, 1e9).astype(np.float64) for x in (ours, theirs))
    return float(np.linalg.norm(ours - theirs) / max(float(np.linalg.norm(theirs)), 1e-30))


def is_int8(layer: Layer) -> bool:
    if layer.type in ("Gemm", "MultiHeadAttention"):
        return layer[18] != 0
    return layer.type.startswith(("Convolution", "InnerProduct")) and layer[8] != 0


def sizes_of(shape: tuple[int, ...]) -> str:
    keys = ((0,), (1, 0), (2, 1, 0), (2, 11, 1, 0))[len(shape) - 1]
    return " ".join(f"{key}={size}" for key, size in zip(keys, shape, strict=True))


def draw_inputs(case: Case) -> Arrays:
    random = np.random.default_rng(1)
    if case.type in ("Embed", "Dequantize", "Requantize"):
        return {"x0": random.integers(-3, 14, case.shapes[0], np.int32)}
    # Powers and acosh are undefined for some smaller numbers.
    low = 1 if f"{case.type} {case.parameters}".startswith(("BinaryOp 0=6", "BinaryOp 0=9", "UnaryOp 0=25")) else -2
    inputs = {f"x{i}": random.uniform(low, 2, shape).astype(np.float32) for i, shape in enumerate(case.shapes)}
    if case.type == "DetectionOutput":
        corners = random.uniform(0, 0.7, (case.shapes[1][0], 2))
        inputs["x2"][0] = np.hstack([corners, corners + 0.3]).ravel()
        inputs["x2"][1] = 0.1
        inputs["x1"][:] = random.dirichlet(np.ones(case.shapes[1][1]), len(corners))
    return inputs


def write_case(case: Case, param: Path, *, states_shapes: bool) -> None:
    names = [f"x{i}" for i in range(len(case.shapes))] + [f"y{i}" for i in range(case.outputs)]
    lines = [f"Input x{i} 0 1 x{i} {sizes_of(shape) * states_shapes}" for i, shape in enumerate(case.shapes)]
    lines.append(f"{case.type} layer {len(case.shapes)} {case.outputs} {' '.join(names)} {case.parameters}")
    param.write_text("\n".join(["7767517", f"{len(lines)} {len(names)}", *lines, ""]))


class Checker:
    def __init__(self, folder: Path, args: argparse.Namespace) -> None:
        self.param = folder / "model.param"
        self.args = args
        self.peer = self.start_peer()

    @staticmethod
    def start_peer() -> ProcessPoolExecutor:
        """ncnn has a process of its own, since it crashes on some of what it lacks."""
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def check(self, title: str, inputs: Arrays, outputs: list[str], tolerance: float, *, verbose: bool) -> bool:
        try:
            ours = run_spindle(self.param, inputs, outputs, self.args)
            theirs = self.peer.submit(run_ncnn, self.param, inputs, outputs).result()
            error = max(difference(ours[name], theirs[name]) for name in outputs)
        except RuntimeError as failure:
            if isinstance(failure, BrokenProcessPool):
                self.peer = self.start_peer()
            print(f"{title}: FAILED: {failure}", flush=True)
            return False
        if verbose or error > tolerance:
            print(f"{title}: {error:.1e}{' DIFFERS' if error > tolerance else ''}", flush=True)
        return error <= tolerance

    def layers(self) -> Iterator[bool]:
        """Each runs with and without shapes on its Input lines, which take different ways through the importer."""
        for number, case in enumerate(all_cases()):
            for states_shapes in (True, False) if self.args.layers in ("all", case.type) else ():
                write_case(case, self.param, states_shapes=states_shapes)
                layer = read_layers(self.param)[-1]
                write_weights(self.param, STORAGES[number % len(STORAGES)])
                is_rounder = case.type == "MultiHeadAttention" and is_int8(layer)
                tolerance = INT8_ATTENTION_TOLERANCE if is_rounder else TOLERANCE
                title = f"{case.type} {case.shapes} {case.parameters}{'' if states_shapes else ', of unknown rank'}"
                yield self.check(title, draw_inputs(case), layer.outputs, tolerance, verbose=False)

    def model(self, source: Path) -> bool:
        copy_with_weights(source, self.param)
        layers = read_layers(source)
        image = np.random.default_rng(0).uniform(-1, 1, image_shape(source)).astype(np.float32)
        last = [layer for layer in layers if layer.type in ("Convolution", "InnerProduct", "Gemm")][-1]
        int8 = any(map(is_int8, layers))
        # Rounding changes which boxes an int8 detector keeps, and YOLOv2 in ncnn returns its input if it finds none.
        skips_head = layers[-1].type == "YoloDetectionOutput" or (int8 and "Detection" in layers[-1].type)
        ends = layers[-1].inputs if skips_head else output_names(layers)
        outputs = sorted({*ends, *last.outputs})
        inputs = {layers[0].outputs[0]: image}
        noise = self.rounding_noise(inputs, outputs) if int8 else 0
        title = f"{source.name} (ncnn's own noise is {noise:.1e})" if int8 else source.name
        return self.check(title, inputs, outputs, TOLERANCE + 2 * noise, verbose=True)

    def rounding_noise(self, inputs: Arrays, outputs: list[str]) -> float:
        """One int8 value that rounds the other way moves many others. This is ncnn's change on nudged inputs."""
        nudged = {name: array * np.float32(1 + TOLERANCE) for name, array in inputs.items()}
        plain, moved = (self.peer.submit(run_ncnn, self.param, feed, outputs).result() for feed in (inputs, nudged))
        return max(difference(moved[name], plain[name]) for name in outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help=".param files that take one image")
    parser.add_argument("--layers", metavar="TYPE", help="a type of layer, or all (the default without models)")
    parser.add_argument("--device", choices=("cpu", "vulkan"), default="cpu")
    parser.add_argument("--spindle", default=PROGRAM, help="the program to check")
    args = parser.parse_args()
    args.layers = args.layers or (None if args.models else "all")
    with tempfile.TemporaryDirectory() as scratch:
        checker = Checker(Path(scratch), args)
        results = [*checker.layers(), *map(checker.model, args.models)]
    print(f"{sum(results)} of {len(results)} match")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
