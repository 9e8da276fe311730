"""Times one-node ONNX models and a chain of tiny nodes beside the peers, whose times include their Python calls."""

import argparse
import itertools
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from suite import SPINDLE, TOLERANCE, Arrays, ModelFiles, relative_error
from turns import REFERENCE_ENGINE, SPINDLE_ENGINE, Contestant, Settings

ENGINES = (SPINDLE_ENGINE, REFERENCE_ENGINE, "openvino")
# As m, k and n.
PRODUCTS = ((16, 64, 48), (1, 1024, 1024), (2048, 512, 1), (16, 768, 768), (128, 384, 1536), (512, 2048, 512))
# As the image's shape, and the window's side and stride. The padding is half the window.
POOLS = (
    ((8, 3, 64, 64), 5, 1),
    ((4, 5, 75, 75), 5, 1),
    ((8, 3, 64, 64), 3, 1),
    ((1, 256, 20, 20), 5, 1),
    ((1, 512, 13, 13), 13, 1),
    ((1, 64, 112, 112), 3, 2),
    ((1, 128, 55, 55), 3, 2),
)
CHAIN_NODES = 1000


@dataclass(frozen=True)
class Case:
    name: str
    # The last gives y.
    nodes: list[onnx.NodeProto]
    operands: Arrays
    constants: tuple[str, ...]
    result: int = onnx.TensorProto.FLOAT

    def save(self, folder: Path) -> ModelFiles:
        fed = {name: array for name, array in self.operands.items() if name not in self.constants}
        graph = helper.make_graph(
            self.nodes,
            self.name,
            [
                helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
                for n, a in fed.items()
            ],
            [helper.make_tensor_value_info("y", self.result, None)],
            [numpy_helper.from_array(self.operands[name], name) for name in self.constants],
        )
        files = ModelFiles("node", folder=folder)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), files.onnx)
        files.save_inputs(fed)
        return files


def single_node(op: str, operands: Arrays, **attributes: list[int]) -> list[onnx.NodeProto]:
    return [helper.make_node(op, list(operands), ["y"], **attributes)]


def product_cases(random: np.random.Generator) -> Iterator[Case]:
    for m, k, n in PRODUCTS:
        floats: Arrays = {
            "a": random.standard_normal((m, k), np.float32),
            "b": random.standard_normal((k, n), np.float32),
        }
        # As quantizers write them, which is also the peers' fastest form.
        integers: Arrays = {
            "a": random.integers(0, 256, (m, k), np.uint8),
            "b": random.integers(-128, 128, (k, n), np.int8),
            "a_zero": np.array(127, np.uint8),
            "b_zero": np.array(0, np.int8),
        }
        for label, b in (("constant", ("b",)), ("variable", ())):
            size = f"{m}x{k}x{n} {label}"
            yield Case(f"MatMul {size}", single_node("MatMul", floats), floats, b)
            yield Case(
                f"MatMulInteger {size}",
                single_node("MatMulInteger", integers),
                integers,
                (*b, "a_zero", "b_zero"),
                onnx.TensorProto.INT32,
            )


def pool_cases(random: np.random.Generator) -> Iterator[Case]:
    for shape, side, stride in POOLS:
        image: Arrays = {"x": random.standard_normal(shape, np.float32)}
        nodes = single_node("MaxPool", image, kernel_shape=[side] * 2, strides=[stride] * 2, pads=[side // 2] * 4)
        yield Case(f"MaxPool {'x'.join(map(str, shape))} k{side} s{stride}", nodes, image, ())


def chain_case(random: np.random.Generator) -> Case:
    """Every four nodes compute |x + a| b - c with b below 1, so values stay in range."""
    names = ["x", *(f"v{i}" for i in range(1, CHAIN_NODES)), "y"]
    constants: Arrays = {}
    nodes = []
    for op, (source, result) in zip(itertools.cycle(("Add", "Abs", "Mul", "Sub")), itertools.pairwise(names)):
        inputs = [source]
        if op != "Abs":
            inputs.append(f"{result}_operand")
            constants[inputs[1]] = random.uniform(0.25, 0.75, 16).astype(np.float32)
        nodes.append(helper.make_node(op, inputs, [result]))
    operands: Arrays = {"x": random.standard_normal(16, np.float32), **constants}
    return Case(f"Chain of {CHAIN_NODES} on 16 floats", nodes, operands, tuple(constants))


def compare(case: Case, args: argparse.Namespace, folder: Path) -> bool:
    """Prints the case's row, and returns whether Spindle's result is right. Integers must be equal."""
    files, settings = case.save(folder), Settings(args.threads, callers=1, avx2=False)
    field = [Contestant(engine, files, settings, args.spindle, folder / engine) for engine in ENGINES]
    ours, expected, third = (contestant.prepare() for contestant in field)
    rounds = [[each.take_turn(args.seconds, cached=False)["run_ms"] for each in field] for _ in range(args.rounds)]
    times = [1e3 * statistics.median(turns) for turns in zip(*rounds, strict=True)]
    tolerance = TOLERANCE if case.result == onnx.TensorProto.FLOAT else 0
    right = relative_error(ours, expected) <= tolerance
    notes = " DIFFERS" * (not right) + " (the peers differ)" * (relative_error(third, expected) > tolerance)
    columns = "".join(f"{time:13.2f}" for time in times)
    print(f"{case.name:40}{columns}{min(times[1:]) / times[0]:7.2f}x{notes}", flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--filter", default="", help="a regular expression for the cases' names")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.2, help="timed part of a turn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--spindle", type=Path, default=SPINDLE, help="the program to time")
    args = parser.parse_args()

    print(f"{'microseconds':40}{''.join(f'{engine:>13}' for engine in ENGINES)}    lead")
    right = True
    random = np.random.default_rng(0)
    for case in (*product_cases(random), *pool_cases(random), chain_case(random)):
        if re.search(args.filter, case.name):
            with tempfile.TemporaryDirectory() as folder:
                right &= compare(case, args, Path(folder))
    if not right:
        sys.exit("outputs differ from ONNX Runtime's")


if __name__ == "__main__":
    main()
