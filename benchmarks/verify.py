"""Checks Spindle against ONNX Runtime: each model, from ONNX and from .sdfb, on each instruction set or on Vulkan."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from suite import (
    MODELS_DIR,
    SPINDLE,
    SUITE,
    TOLERANCE,
    TRAINED_MINILM,
    TRAINED_RESNET,
    Arrays,
    ModelFiles,
    relative_error,
    text_inputs,
)
from turns import execute, input_arguments

ISAS = ("scalar", "sse4", "avx2", "avx512")
TEXT_SHAPES = ((1, 1), (1, 7), (3, 20), (2, 129), (8, 33))


def cases(files: ModelFiles) -> list[Arrays]:
    if files.name == TRAINED_MINILM:
        return [text_inputs(batch, length, padded=True) for batch, length in TEXT_SHAPES]
    return [files.inputs()]


def worst_errors(files: ModelFiles, args: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, float]]:
    """Yields the largest error over the model's cases for each way to run it."""
    spindle = args.spindle
    session = onnxruntime.InferenceSession(files.onnx, providers=["CPUExecutionProvider"])
    name, output = session.get_outputs()[0].name, scratch / "output.npy"
    checks = []
    for index, inputs in enumerate(cases(files)):
        case = ModelFiles(f"case{index}", folder=scratch)
        case.save_inputs(inputs)
        checks.append((input_arguments(case.input_paths()), session.run([name], inputs)[0]))

    def error_of(command: list[str | Path], variables: dict[str, str]) -> float:
        errors = []
        for arguments, expected in checks:
            execute([spindle, "run", *command, *arguments, f"--output={name}={output}"], variables)
            errors.append(relative_error(np.load(output), expected))
        return max(errors)

    if args.device == "vulkan":
        yield "vulkan", error_of([files.onnx, "--device=vulkan"], {})
        return
    forms = {"onnx": files.onnx, "sdfb": scratch / "plain.sdfb", "prepacked": scratch / "prepacked.sdfb"}
    execute([spindle, "convert", files.onnx, forms["sdfb"]], {})
    # Packed once, for the best instruction set: under a cap, it must be recognised as foreign.
    execute([spindle, "convert", files.onnx, forms["prepacked"], "--prepack"], {})
    for isa in args.isas:
        for form, model in forms.items():
            yield f"{isa}/{form}", error_of([model], {"SPINDLE_MAX_ISA": isa})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[*SUITE, TRAINED_RESNET, TRAINED_MINILM])
    parser.add_argument("--isas", nargs="+", default=ISAS, choices=ISAS)
    parser.add_argument("--device", default="cpu", choices=("cpu", "vulkan"))
    parser.add_argument("--folder", type=Path, default=MODELS_DIR)
    parser.add_argument("--spindle", type=Path, default=SPINDLE)
    args = parser.parse_args()

    failed = []
    for name in args.models:
        files = ModelFiles(name, folder=args.folder)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                errors = dict(worst_errors(files, args, Path(scratch)))
            except subprocess.CalledProcessError as failure:
                errors = {f"exit status {failure.returncode}": float("inf")}
        wrong = [f"{way} ({error:.1e})" for way, error in errors.items() if error > TOLERANCE]
        print(f"{name:24} largest error {max(errors.values()):.1e}  {', '.join(wrong) or 'ok'}", flush=True)
        if wrong:
            failed.append(name)
    if failed:
        sys.exit(f"beyond {TOLERANCE}: {', '.join(failed)}")


if __name__ == "__main__":
    main()
