"""Writes benchmark models as ONNX files with static shapes, each with its inputs beside it."""

import argparse
import shutil
import warnings
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

import networks
from suite import MODELS_DIR, SUITE, TRAINED_MINILM, TRAINED_RESNET, ModelFiles, text_inputs

OPSET = 17


def export_onnx(files: ModelFiles) -> None:
    if files.name == TRAINED_MINILM:
        files.save_inputs(text_inputs(files.batch, networks.DEFAULT_TOKENS))
        shutil.copyfile(hf_hub_download(f"Xenova/{TRAINED_MINILM}", "onnx/model.onnx"), files.onnx)
        return
    network, inputs = networks.build(files.name, files.batch)
    files.save_inputs(inputs)
    arguments = tuple(torch.from_numpy(array) for array in inputs.values())
    torch.onnx.export(
        network,
        arguments,
        files.onnx,
        input_names=list(inputs),
        output_names=["output"],
        opset_version=OPSET,
        dynamo=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=[*SUITE, TRAINED_RESNET, TRAINED_MINILM],
        help="torchvision or timm names, or minilm; NAME@SIZE sets pixels or tokens (default: the suite and "
        "the two trained models)",
    )
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--folder", type=Path, default=MODELS_DIR)
    args = parser.parse_args()

    warnings.simplefilter("ignore")  # Tracing warns of every shape that it fixes, which is the intent here.
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.models:
        files = ModelFiles(name, args.batch, args.folder)
        if not files.onnx.exists():
            export_onnx(files)
            print(files.onnx, flush=True)


if __name__ == "__main__":
    main()
