"""Quantizes exported models with ONNX Runtime's own tools. The new name has .qdq, .qlinear or .dynamic before any @."""

import argparse
import logging
from pathlib import Path

import numpy as np
from onnxruntime import quantization

from suite import MODELS_DIR, Arrays, ModelFiles

QUANTIZED = ("resnet50.qdq", "mobilenet_v2.qdq", "minilm.dynamic@128")
CALIBRATION_SAMPLES = 8


class Samples:
    """Images drawn like the model's own input."""

    def __init__(self, like: Arrays) -> None:
        random = np.random.default_rng(0)
        self.samples = iter(
            [
                {name: random.standard_normal(array.shape, np.float32) for name, array in like.items()}
                for _ in range(CALIBRATION_SAMPLES)
            ]
        )

    def get_next(self) -> Arrays | None:
        return next(self.samples, None)


def quantize(files: ModelFiles) -> None:
    stem, at, size = files.name.partition("@")
    architecture, _, form = stem.rpartition(".")
    source = ModelFiles(architecture + at + size, files.batch, files.folder)
    files.save_inputs(source.inputs())
    if form == "dynamic":
        quantization.quantize_dynamic(source.onnx, files.onnx)
        return
    quantization.quantize_static(
        source.onnx,
        files.onnx,
        Samples(source.inputs()),
        quant_format={"qdq": quantization.QuantFormat.QDQ, "qlinear": quantization.QuantFormat.QOperator}[form],
        per_channel=True,
        # The form that both peers run fastest on x86.
        activation_type=quantization.QuantType.QUInt8,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=QUANTIZED)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=MODELS_DIR)
    args = parser.parse_args()
    logging.disable(logging.WARNING)  # It advises pre-processing, which the exporter has done.
    for name in args.models:
        files = ModelFiles(name, args.batch, args.folder)
        if not files.onnx.exists():
            quantize(files)
            print(files.onnx, flush=True)


if __name__ == "__main__":
    main()
