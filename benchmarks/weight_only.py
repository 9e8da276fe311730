"""Quantizes distilgpt2's weights with ONNX Runtime's block quantizer, and times generation beside ONNX Runtime."""

import argparse
import json
import logging
import shutil
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantFormat
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from report import with_spread
from suite import GENERATOR, ROOT, SPINDLE, TRAINED_DIR, ModelFiles
from trained import GENERATED_TOKENS, PROMPT_CASE, Comparison

FORMS: dict[str, dict[str, Any]] = {
    "4bit-128": {},
    "4bit-32": {"block_size": 32, "is_symmetric": True},
    "4bit-32-level4": {"block_size": 32, "is_symmetric": True, "accuracy_level": 4},
    "4bit-32-qdq": {"block_size": 32, "is_symmetric": True, "quant_format": QuantFormat.QDQ},
    "8bit-128": {"bits": 8},
}


def with_plain_matmuls(model: onnx.ModelProto) -> onnx.ModelProto:
    """The quantizer takes only MatMul nodes that read their weights directly."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Gemm":
            product = f"{node.output[0]}_product"
            nodes.append(helper.make_node("MatMul", node.input[:2], [product], product))
            nodes.append(helper.make_node("Add", [product, node.input[2]], node.output))
        elif node.op_type == "Transpose" and node.input[0] in weights:
            transposed = numpy_helper.to_array(weights[node.input[0]]).T
            model.graph.initializer.append(numpy_helper.from_array(transposed, node.output[0]))
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model


def quantize(source: ModelFiles, target: ModelFiles, settings: dict[str, Any]) -> None:
    target.folder.mkdir(parents=True, exist_ok=True)
    for case in source.folder.glob(f"{source.stem}.case*"):
        shutil.copy(case, target.folder)
    quantizer = MatMulNBitsQuantizer(with_plain_matmuls(onnx.load(source.onnx)), **settings)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target.onnx), use_external_data_format=True)


def streamed_bytes(model: ModelFiles) -> int:
    """Of the levels, scales and zero points, which each token reads once."""
    graph = onnx.load(model.onnx).graph
    names = {name for node in graph.node if node.op_type in ("MatMulNBits", "DequantizeLinear") for name in node.input}
    return sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name in names)


def compare(args: argparse.Namespace, form: str, scratch: Path) -> None:
    model = ModelFiles(GENERATOR, folder=args.output / form)
    if not model.onnx.exists():
        quantize(ModelFiles(GENERATOR, folder=args.folder), model, FORMS[form])
    comparison = Comparison(argparse.Namespace(**{**vars(args), "folder": model.folder}), model, scratch)
    generation, prompt = comparison.run_generation(), comparison.run_case(PROMPT_CASE)
    ours = [(total - median(prompt.ours)) / (GENERATED_TOKENS - 1) for total in generation.ours]
    theirs = [(total - median(prompt.theirs)) / (GENERATED_TOKENS - 1) for total in generation.theirs]
    ceilings = args.spindle.with_name("spindle_ceilings")
    bandwidth = median(json.loads(comparison.execute(ceilings))["read_gb_per_s"] for _ in range(args.rounds))
    share = streamed_bytes(model) / bandwidth / 1e6 / median(ours)
    cells = [form, with_spread(ours), with_spread(theirs), f"{median(theirs) / median(ours):.2f}x"]
    cells += [f"{share:.0%} of {bandwidth:.0f} GB/s", f"{prompt.lead:.2f}x", prompt.agreement, generation.agreement]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.25, help="timed part of a turn")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--folder", type=Path, default=TRAINED_DIR, help="of the f32 model")
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "weight_only", help="for the quantized models")
    parser.add_argument("--spindle", type=Path, default=SPINDLE)
    args = parser.parse_args()
    logging.disable(logging.INFO)
    print("| A token, ms | Spindle | ONNX Runtime | Lead | Floor | Lead on the prompt | Its error | Text |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for form in args.forms:
            compare(args, form, Path(scratch))


if __name__ == "__main__":
    main()
