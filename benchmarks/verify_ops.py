"""Checks one-node ONNX models against ONNX Runtime, at sizes and in forms that ONNX's own cases leave out."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from op_cases import Case, microsoft_cases, standard_cases, timed_cases
from suite import SPINDLE, TOLERANCE


def write_model(case: Case, folder: Path) -> tuple[Path, dict[str, np.ndarray], list[str]]:
    """Gives the file, its inputs, and the names of its outputs."""
    names = ["" if value is None else f"in{i}" for i, value in enumerate(case.inputs)]
    given = {name: value for name, value in zip(names, case.inputs, strict=True) if value is not None}
    weights = [onnx.numpy_helper.from_array(given.pop(f"in{i}"), f"in{i}") for i in case.constants]
    outputs = [f"out{i}" if i in case.outputs else "" for i in range(max(case.outputs) + 1)]
    domain, _, op = case.op.rpartition(".")
    node = onnx.helper.make_node(op, names, outputs, domain=domain, **case.attributes)
    inputs = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in given.items()
    ]
    wanted = [name for name in outputs if name]
    graph = onnx.helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=name) for name in wanted], weights)
    opsets = [onnx.helper.make_opsetid("", case.opset)] + ([onnx.helper.make_opsetid(domain, 1)] if domain else [])
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")
    for name, value in given.items():
        np.save(folder / f"{name}.npy", value)
    return folder / "model.onnx", given, wanted


def difference(actual: np.ndarray, expected: np.ndarray) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return float("inf")
    if expected.dtype.kind != "f":
        return float(np.any(actual != expected))
    return float(np.linalg.norm(actual - expected) / max(np.linalg.norm(expected), 1e-30))


def median_ms(session: onnxruntime.InferenceSession, feed: dict[str, np.ndarray], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def check(case: Case, options: argparse.Namespace, folder: Path) -> bool:
    model, feed, outputs = write_model(case, folder)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    settings.intra_op_num_threads = options.threads
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    expected = session.run(None, feed)
    settings_shown = {name: value for name, value in case.attributes.items() if len(str(value)) < 40}
    label = f"{case.op} {settings_shown} {[None if x is None else f'{x.dtype}{list(x.shape)}' for x in case.inputs]}"
    peer_ms = median_ms(session, feed, 30) if options.time else 0
    del session  # or its threads would spin while Spindle runs
    common = [str(model), f"--threads={options.threads}", *(f"--input={name}={folder / name}.npy" for name in feed)]
    written = [f"--output={name}={folder / name}.npy" for name in outputs]
    run = subprocess.run([options.spindle, "run", *common, *written], capture_output=True, text=True, check=False)
    if run.returncode != 0:
        print(f"FAIL {label}: {run.stderr.strip()}")
        return False
    errors = [difference(np.load(folder / f"{name}.npy"), value) for name, value in zip(outputs, expected, strict=True)]
    agrees = all(error <= TOLERANCE for error in errors)
    if not agrees:
        print(f"FAIL {label}: the outputs differ by {errors}")
    if options.time:
        report = subprocess.check_output([options.spindle, "bench", *common, "--runs=30", "--json"])
        ours = json.loads(report)["median_ms"]
        print(f"{ours:8.3f} ms, ONNX Runtime {peer_ms:8.3f} ms, {peer_ms / ours:5.1f}x  {label}")
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="only the ops whose names end so")
    parser.add_argument("--spindle", type=Path, default=SPINDLE)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time", action="store_true", help="check and time cases of the sizes that models have")
    options = parser.parse_args()
    cases = list(timed_cases()) if options.time else [*standard_cases(), *microsoft_cases()]
    cases = [case for case in cases if case.op.endswith(tuple(options.ops) or "")]
    with tempfile.TemporaryDirectory() as folder:
        passed = sum(check(case, options, Path(folder)) for case in cases)
    print(f"{passed} of {len(cases)} cases agree")
    return 0 if passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
