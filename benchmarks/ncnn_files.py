"""Reads ncnn's .param files, and writes a .bin of generated weights to suit one."""

import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TAGS = {"f32": 0, "f16": 0x01306B47, "int8": 0x000D4B38, "table": 1}
ACTIVATION_SCALE = 127 / 6
UNSET = -233


@dataclass
class Layer:
    type: str
    inputs: list[str]
    outputs: list[str]
    parameters: dict[str, str]

    def __getitem__(self, key: int | tuple[int, int]) -> int:
        """layer[id] or layer[id, default]."""
        number, default = key if isinstance(key, tuple) else (key, 0)
        return int(self.parameters.get(str(number), default))


def read_layers(param: Path) -> list[Layer]:
    lines = [line.split() for line in param.read_text().splitlines() if line.strip()]
    layers = []
    for kind, _, inputs, outputs, *rest in lines[2 : 2 + int(lines[1][0])]:
        middle, end = int(inputs), int(inputs) + int(outputs)
        layers.append(Layer(kind, rest[:middle], rest[middle:end], dict(item.split("=") for item in rest[end:])))
    return layers


def input_shape(layer: Layer) -> tuple[int, ...]:
    return tuple(layer[key] for key in (2, 11, 1, 0) if layer[key])


def image_shape(param: Path) -> tuple[int, ...]:
    """Where the file states no size, it is that of the usual image for its kind."""
    side = 384 if param.stem == "vision_transformer" else 224
    return input_shape(read_layers(param)[0]) or (3, side, side)


def output_names(layers: list[Layer]) -> list[str]:
    consumed = {name for layer in layers for name in layer.inputs}
    return [name for layer in layers for name in layer.outputs if name not in consumed]


class Generator:
    """Weights that keep a signal's size from layer to layer. Int8 layers get int8 weights, and the others `storage`."""

    def __init__(self, storage: str) -> None:
        self.storage = storage
        self.random = np.random.default_rng(0)

    def raw(self, count: int, low: float = -0.2, high: float = 0.2) -> bytes:
        return self.random.uniform(low, high, count).astype(np.float32).tobytes()

    def gains(self, count: int) -> bytes:
        return self.raw(count, 0.5, 1.5)

    def tagged(self, count: int, terms: int, int8_term: int = 0) -> bytes:
        values: NDArray[np.float32] = self.random.random(count, np.float32) * 2 - 1
        storage = "int8" if int8_term else self.storage
        if storage == "int8":
            payload = np.round(values * 127).astype(np.int8).tobytes()
        elif storage == "table":
            payload = self.raw(256, -bound(terms), bound(terms)) + self.random.bytes(count)
        else:
            payload = (values * bound(terms)).astype(np.float16 if storage == "f16" else np.float32).tobytes()
        return struct.pack("<I", TAGS[storage]) + payload + b"\xff" * (-len(payload) % 4)

    def scales(self, count: int, terms: int) -> bytes:
        return self.raw(count, 120 / bound(terms), 135 / bound(terms))

    def filter(self, layer: Layer, count: int, has_bias: int) -> Iterator[bytes]:
        terms = count // layer[0] // (layer[3, 1] ** 2 if layer.type.startswith("Deconv") else 1) or 1
        yield self.tagged(count, terms, layer[8])
        yield self.raw(layer[0] * has_bias)
        if layer[8]:
            groups = layer[7, 1] if layer[8] % 100 == 1 else 1
            yield self.scales(groups if "DepthWise" in layer.type else layer[0], terms)
            yield struct.pack("<f", ACTIVATION_SCALE) * (2 if layer[8] > 100 else 1)

    def gemm(self, layer: Layer) -> Iterator[bytes]:
        m, n, k = layer[7], layer[8], layer[9]
        yield from (self.tagged(rows * k, k, layer[18]) for rows, key in ((m, 4), (n, 5)) if layer[key])
        if layer[6] and layer[10] >= 0:
            yield self.tagged((1, m, m, m * n, n)[layer[10]], 100)
        if layer[18]:
            yield self.scales(m * layer[4] + layer[5], k)

    def attention(self, layer: Layer) -> Iterator[bytes]:
        width, features = layer[0], layer[2] // layer[0]
        shapes = [(width, features), (width, layer[3, width]), (width, layer[4, width]), (features, width)]
        yield from (self.tagged(rows * terms, terms, layer[18]) + self.raw(rows) for rows, terms in shapes)
        if layer[18]:
            yield from (self.scales(width if i < 3 else 1, terms) for i, (_, terms) in enumerate(shapes))

    def of(self, layer: Layer) -> Iterator[bytes]:
        match layer.type:
            case kind if kind.startswith(("Convolution", "Deconvolution")):
                if not layer[19 if kind.startswith("C") else 28]:
                    yield from self.filter(layer, layer[6], layer[5])
            case "InnerProduct":
                yield from self.filter(layer, layer[2], layer[1])
            case "Gemm":
                yield from self.gemm(layer)
            case "MultiHeadAttention":
                yield from self.attention(layer)
            case "Embed":
                yield self.tagged(layer[3], 4, layer[18]) + self.raw(layer[0] * layer[2])
                yield self.scales(int(layer[18] != 0), 4)
            case "MemoryData":
                count = int(np.prod(input_shape(layer)))
                yield self.raw(count) if layer[21, 1] else self.tagged(count, 4)
            case "BatchNorm":
                yield from (self.gains(layer[0]) + self.raw(layer[0]) for _ in range(2))
            case "LayerNorm" | "InstanceNorm" if layer[2, 1]:
                yield self.gains(layer[0]) + self.raw(layer[0])
            case "GroupNorm" if layer[3, 1]:
                yield self.gains(layer[1]) + self.raw(layer[1])
            case "RMSNorm" | "Bias" | "PReLU" if layer[2, 1]:
                yield self.gains(layer[0])
            case "Scale" if layer[0] != UNSET:
                yield self.gains(layer[0] * (1 + layer[1]))
            case "Normalize" | "Padding":
                yield self.gains(layer[3 if layer.type == "Normalize" else 6])
            case "Quantize":
                yield self.raw(layer[0, 1], 50, 100)
            case "Dequantize":
                yield self.gains(layer[0, 1] + layer[1])
            case "Requantize":
                yield self.gains(layer[0, 1] + layer[1, 1] + layer[2])


def bound(terms: int) -> float:
    return float(np.sqrt(4 / terms))


def copy_with_weights(source: Path, target: Path) -> None:
    """The .bin is generated if there is none."""
    shutil.copyfile(source, target)
    if source.with_suffix(".bin").exists():
        shutil.copyfile(source.with_suffix(".bin"), target.with_suffix(".bin"))
    else:
        write_weights(target)


def write_weights(param: Path, storage: str = "f32") -> None:
    generator = Generator(storage)
    with param.with_suffix(".bin").open("wb") as file:
        for layer in read_layers(param):
            file.writelines(generator.of(layer))
