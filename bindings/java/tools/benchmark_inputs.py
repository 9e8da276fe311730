"""Writes the JMH benchmarks' tiny model and sentences into a folder: benchmark_inputs.py FOLDER.

The sentences are those of the Python Language Reference that Python ships for help(), by the Python Software Foundation
under the PSF licence.
"""

import re
import sys
from pathlib import Path
from pydoc_data.topics import topics

import onnx


def sentences() -> list[str]:
    paragraphs = (" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    found = (sentence for paragraph in paragraphs for sentence in re.split(r"(?<=[a-z)\"][.?!]) (?=[A-Z])", paragraph))
    return list(dict.fromkeys(text for text in found if re.fullmatch(r"[A-Z].* .* .*[.?!:]", text)))


def tiny_model() -> onnx.ModelProto:
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "tiny", [x], [y])
    return onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])


if __name__ == "__main__":
    Path(sys.argv[1], "sentences.txt").write_text("\n".join(sentences()), encoding="utf-8")
    onnx.save(tiny_model(), Path(sys.argv[1], "tiny.onnx"))
