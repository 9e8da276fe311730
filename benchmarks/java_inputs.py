"""Writes the JMH benchmarks' tiny model and sentences into a folder: java_inputs.py FOLDER."""

import sys
from pathlib import Path

import onnx

from sentences import sentences


def tiny_model() -> onnx.ModelProto:
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "tiny", [x], [y])
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


if __name__ == "__main__":
    Path(sys.argv[1], "sentences.txt").write_text("\n".join(sentences()), encoding="utf-8")
    onnx.save(tiny_model(), Path(sys.argv[1], "tiny.onnx"))
