"""The work that a model needs by the direct algorithms, from which its least possible time follows."""

import math
from collections.abc import Sequence

import onnx
import onnxruntime

from suite import ModelFiles

PRODUCTS = ("Conv", "MatMul", "MatMulInteger", "Gemm")
Shapes = dict[str, Sequence[int]]


def operand_shapes(model: onnx.ModelProto, files: ModelFiles) -> Shapes:
    """Runs the model to learn the shapes around its products; static inference loses some of them."""
    products = [node for node in model.graph.node if node.op_type in PRODUCTS]
    names = sorted({name for node in products for name in (*node.input[:2], node.output[0])})
    outputs = {output.name for output in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in outputs)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, files.inputs())
    return {name: value.shape for name, value in zip(names, values, strict=True)}


def depth(node: onnx.NodeProto, shapes: Shapes) -> int:
    """Multiply-adds for each element of the output."""
    if node.op_type == "Conv":
        return math.prod(shapes[node.input[1]][1:])
    transposed = any(attribute.name == "transA" and attribute.i for attribute in node.attribute)
    return shapes[node.input[0]][0 if transposed else -1]


def work(files: ModelFiles) -> dict[str, int]:
    """Embedding tables are not among the weights, since a run reads only a few of their rows."""
    model = onnx.load(files.onnx)
    shapes = operand_shapes(model, files)
    products = [node for node in model.graph.node if node.op_type in PRODUCTS]
    weights = {tensor.name for tensor in model.graph.initializer} & shapes.keys()
    return {
        "flops": sum(2 * depth(node, shapes) * math.prod(shapes[node.output[0]]) for node in products),
        "weight_bytes": sum(4 * math.prod(shapes[name]) for name in weights),
    }
