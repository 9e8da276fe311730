"""Reads an op's Java signature from its summary: "x, bias?: meaning. I: axis = 0, axes. T: epsilon. B: keepDims"."""

import re
from dataclasses import dataclass

# Made by the optimiser alone, or built through Graph's own methods.
HIDDEN = {"window_chain", "quantized_layer", "elementwise_chain", "branch", "loop", "scan", "sequence_map"}
HIDDEN |= {"block_matmul"}
# Made by autodiff or by a Trainer.
HIDDEN |= {"broadcast_axes", "matmul_shapes", "optimizer_step", "conv_input_gradient", "conv_weight_gradient"}
HIDDEN |= {
    f"{op}_gradient" for op in ("activation", "batchnorm", "norm", "pool", "recurrent", "resize", "softmax", "view")
}
# The registry does not say how many results an op has. The wrappers of these give a list, and all others the first.
SEVERAL_RESULTS = {
    "batchnorm_training",
    "dropout_training",
    "batched_gemm",
    "dot_product_attention",
    "dot_product_attention_v2",
    "encode_threshold",
    "fused_batch_norm",
    "gruCell",
    "gru_steps",
    "identity_n",
    "linear_attention",
    "lstmLayer",
    "moments",
    "multi_head_dot_product_attention",
    "lstm_steps",
    "qr",
    "rnn_steps",
    "split",
    "split_v",
    "string_split",
    "svd",
    "top_k",
    "unique_slices",
    "unstack",
}

# Integer arguments with these names are lists, and those that match the pattern are flags.
LISTS = {
    "axes",
    "begins",
    "dilations",
    "ends",
    "order",
    "paddings",
    "repeats",
    "shape",
    "sizes",
    "starts",
    "steps",
    "strides",
}
FLAG = re.compile(
    r"(transpose|has|use)[A-Z]\w*|exclusive|reverse|full|vectors|channels(Last|First)|keepDims|scaled|training|with[A-Z]\w*"
)
# Java's words, and the names that the generated classes use themselves.
RESERVED = re.compile(
    "args|assert|boolean|break|byte|case|catch|char|class|const|continue|default|do|double|else|enum|final|float|for|if"
    "|import|int|interface|long|native|new|outputs|package|return|short|static|super|switch|this|throw|try|void|while"
    "|clone|close|compile|constant|control|find|input|load|loss|node|notify|output|parameter|save|subgraph|variable|wait"
)


def _window(axes: str) -> str:
    return ", ".join(f"{what}{axis}" for what in ("kernel", "stride", "padding", "dilation") for axis in axes)


_AXES = {"1d": "W", "2d": "HW", "3d": "DHW", "3dnew": "DHW"}
_CONVOLUTION = "paddingMode, channelsLast, weightFormat"
# The arguments of ops whose summaries leave them out, or put them in other words.
ARGUMENTS = {
    "bitcast": "I: type",
    "cast": "I: type",
    "compress": "I: axis",
    "concat_sequence": "I: axis. B: newAxis",
    "gru_steps": "B: reverse, linearBeforeReset",
    "random_normal": "T: mean, deviation. I: seed. D: type",
    "randomuniform": "T: low, high. I: seed. D: type",
    "regex_full_match": "S: pattern",
    "split_to_sequence": "I: axis. B: keepAxis",
    "string_split": "S: delimiter. I: mostCuts",
    "unique_slices": "I: axis. B: sorted",
    "matmul": "I: transposeX, transposeY",
    **{
        f"{op}{suffix}": f"I: {_window(axes)}, {rest}"
        for op, rest in {
            "conv": _CONVOLUTION,
            "deconv": _CONVOLUTION,
            "depthwise_conv": _CONVOLUTION,
            "maxpool": "paddingMode",
            "avgpool": "paddingMode, divisor, channelsLast",
            "pnormpool": "paddingMode, exponent, channelsLast",
        }.items()
        for suffix, axes in _AXES.items()
    },
}


@dataclass(frozen=True)
class Op:
    name: str
    summary: str
    min_inputs: int
    max_inputs: int

    @property
    def is_variadic(self) -> bool:
        return self.max_inputs > 64


@dataclass(frozen=True)
class Parameter:
    name: str
    java_type: str
    # The call that adds it to an Args.
    encoding: str


def java_name(words: str) -> str:
    first, *rest = re.split(r"[ _]+", words.strip())
    name = first[0].lower() + first[1:] + "".join(word[0].upper() + word[1:] for word in rest if word)
    return f"{name}Value" if RESERVED.fullmatch(name) else name


def input_names(op: Op) -> list[str]:
    """One for each input; numbered if the summary does not list exactly those."""
    listed = re.sub(r" ?[a-z]?\d*\[[^]]*\]|\?", "", op.summary.partition(":")[0]).split(", ")
    if all(re.fullmatch(r"[A-Za-z]\w*( [a-z]+)?", name) for name in listed):
        names = [java_name(name) for name in listed]
        if len(set(names)) == len(names) == op.max_inputs:
            return names
    return [f"input{i}" for i in range(op.max_inputs)]


def _parameter(kind: str, name: str) -> Parameter:
    if kind != "I":
        java_type, method = {
            "T": ("double", "floats"),
            "B": ("boolean", "bools"),
            "D": ("DataType", "types"),
            "S": ("String", "strings"),
        }[kind]
        return Parameter(name, java_type, f".{method}({name})")
    if name == "type":
        return Parameter(name, "DataType", f".ints({name}.number())")
    if FLAG.fullmatch(name):
        return Parameter(name, "boolean", f".ints({name} ? 1 : 0)")
    return Parameter(name, "long[]" if name in LISTS else "long", f".ints({name})")


def parameters(op: Op) -> list[Parameter]:
    """Empty unless every argument has a plain name. The op can then still be given an Args."""
    text = ARGUMENTS.get(op.name) or op.summary.partition(":")[2]
    if re.search(r"\b[ITBDS] or [ITBDS]:", text):
        return []
    _, *sections = re.split(r"(?:^|\. )([ITBDS]): ", re.sub(r" \([^)]*\)", "", text))
    found = []
    for kind, items in zip(sections[::2], sections[1::2], strict=True):
        for item in items.split(", "):
            match = re.fullmatch(r"(?!the |then |an? )([A-Za-z]\w*(?: [a-z]+)?)( = .+)?", item)
            if not match:
                return []
            found.append(_parameter(kind, java_name(match[1])))
    return found if len({parameter.name for parameter in found}) == len(found) else []
