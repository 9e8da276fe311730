"""Times one-node ONNX models beside ONNX Runtime and OpenVINO. The peers' times include their Python calls."""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from suite import SPINDLE, TOLERANCE, Arrays, ModelFiles, relative_error
from turns import REFERENCE_ENGINE, SPINDLE_ENGINE, Contestant, Settings

ENGINES = (SPINDLE_ENGINE, REFERENCE_ENGINE, "openvino")
# As m, k and n.
PRODUCTS = ((16, 64, 48), (1, 1024, 1024), (2048, 512, 1), (16, 768, 768), (128, 384, 1536), (512, 2048, 512))


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    # In the op's order.
    operands: Arrays
    constants: tuple[str, ...]
    result: int = onnx.TensorProto.FLOAT
    attributes: dict[str, list[int]] = field(default_factory=dict)

    def save(self, folder: Path) -> ModelFiles:
        fed = {name: array for name, array in self.operands.items() if name not in self.constants}
        graph = helper.make_graph(
            [helper.make_node(self.op, list(self.operands), ["y"], **self.attributes)],
            self.op,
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
            yield Case(f"MatMul {size}", "MatMul", floats, b)
            yield Case(
                f"MatMulInteger {size}", "MatMulInteger", integers, (*b, "a_zero", "b_zero"), onnx.TensorProto.INT32
            )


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
    for case in product_cases(np.random.default_rng(0)):
        if re.search(args.filter, case.name):
            with tempfile.TemporaryDirectory() as folder:
                right &= compare(case, args, Path(folder))
    if not right:
        sys.exit("outputs differ from ONNX Runtime's")


if __name__ == "__main__":
    main()
