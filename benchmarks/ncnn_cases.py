"""One-layer ncnn models for verify_ncnn.py: the type, the inputs' shapes, the parameters and the number of outputs."""

from collections.abc import Iterator
from typing import NamedTuple

Shape = tuple[int, ...]
RANKS: list[Shape] = [(6,), (6, 5), (6, 7, 9), (6, 3, 4, 5)]
VECTOR, MATRIX, IMAGE, VOLUME = RANKS


class Case(NamedTuple):
    type: str
    shapes: list[Shape]
    parameters: str = ""
    outputs: int = 1


def each(kind: str, shapes: list[Shape], *variants: str) -> Iterator[Case]:
    return (Case(kind, shapes, variant) for variant in variants)


def windows() -> Iterator[Case]:
    activations = ("9=1", "9=2 -23310=1,0.1", "9=3 10=-0.5,0.5", "9=4", "9=5", "9=6 10=0.2,0.5")
    pads = ("4=1", "4=1 15=2 14=0 16=3", "3=2 4=-233", "3=2 13=3 4=-234", "2=2 12=1 4=2 18=0.5", "3=2 4=-234 18=-1.0")
    int8 = ("8=1", "8=2 4=1 9=1")
    yield from each("Convolution", [IMAGE], *(f"0=4 1=3 11=2 5=1 6=144 {x}" for x in activations + pads + int8))
    yield from each("ConvolutionDepthWise", [IMAGE], *(f"0=6 1=3 5=1 6=54 7=6 {x}" for x in pads + int8))
    yield from each("ConvolutionDepthWise", [IMAGE], "0=4 1=3 6=108 7=2", "0=4 1=3 6=108 7=2 8=1")
    yield Case("Convolution", [VECTOR], "0=4 1=1 5=1 6=24 9=1")
    yield Case("Convolution", [IMAGE], "0=4 1=1 5=1 6=24")
    yield Case("Convolution", [MATRIX], "0=4 1=3 6=36")
    yield Case("Convolution", [IMAGE, (4, 6, 3, 2), (4,)], "5=1 19=1 4=1")
    yield Case("ConvolutionDepthWise", [IMAGE, (4, 3, 3, 2)], "7=2 19=1")
    yield from each("Convolution1D", [(6, 11)], "0=4 1=3 5=1 6=72 4=1 15=2 9=1", "0=4 1=3 6=72 3=2 4=-233 18=0.5")
    yield Case("ConvolutionDepthWise1D", [(6, 11)], "0=6 1=3 2=2 5=1 6=18 7=6")
    cuts = ("", "3=2 4=1 18=1 9=1", "2=2 3=2 13=3 4=1 15=0 14=2", "3=2 4=-233 20=16 21=13", "3=2 4=-234 20=16 21=13")
    yield from each("Deconvolution", [IMAGE], *(f"0=4 1=3 11=2 5=1 6=144 {x}" for x in cuts))
    yield from each("DeconvolutionDepthWise", [IMAGE], "0=6 1=4 3=2 4=1 6=96 7=6", "0=4 1=2 3=2 5=1 6=48 7=2")
    yield Case("Deconvolution", [IMAGE, (6, 4, 3, 2), (4,)], "5=1 28=1 3=2")
    yield Case("DeconvolutionDepthWise", [IMAGE, (6, 2, 3, 2)], "7=2 28=1")
    for kind in ("0=0", "0=1", "0=1 6=1"):
        modes = (f"1=3 11=2 2=2 3={int(mode < 2)} 13=0 5={mode}" for mode in range(4))
        adaptive = ("4=1", "7=1 8=4 18=3", "7=1 8=-233 18=10", "7=1 8=1")
        yield from each("Pooling", [IMAGE], *(f"{kind} {x}" for x in (*modes, *adaptive, "1=2 2=2")))
    yield from each("Pooling", [IMAGE], "1=2 2=2 3=1", "0=1 6=1 1=2 2=2 3=1")
    for kind in ("0=1", "0=2", "0=2 6=1", "0=3", "0=3 6=1"):
        sizes = ("1=2.0 2=2.0", "1=1.5 2=0.7", "3=10 4=13", '9="*(0w,2),+(0h,1)"')
        yield from each("Interp", [IMAGE], *(f"{kind} {x}" for x in sizes))
        yield Case("Interp", [MATRIX], f"{kind} 1=2.0 2=2.0")
    yield Case("Interp", [VECTOR], "0=1 3=2 4=3")
    yield from each("Interp", [IMAGE, (2, 14, 18)], "0=2 5=1", "0=1 5=1 1=2.0 2=2.0", "0=1 5=1")


def products() -> Iterator[Case]:
    """Caches are left out, since ncnn keeps them in a layout of its own."""
    inputs: list[Shape] = [(30,), (4, 30), (6, 5), (2, 3, 5), (1, 1, 30)]
    for shape in inputs:
        yield from each("InnerProduct", [shape], "0=7 1=1 2=210 9=1", "0=7 2=210 8=2")
    sizes = "7=4 8=5 9=6"
    yield from each("Gemm", [(4, 6)], *(f"{sizes} 0=0.5 1=2.0 3=1 5=1 6=1 10={kind}" for kind in range(-1, 5)))
    yield from each("Gemm", [(4, 6)], f"{sizes} 5=1 11=1", f"{sizes} 5=1 14=1", f"{sizes} 3=1 5=1 18=2")
    yield from each("Gemm", [(6, 5)], f"{sizes} 4=1", f"{sizes} 2=1 4=1", f"{sizes} 4=1 18=2")
    yield Case("Gemm", [(4, 1, 6), (5, 1, 6)], "3=1")
    yield from (Case("Gemm", [(6, 4), (6, 5), c], "2=1 1=0.5") for c in ((1,), (4,), (5,), (4, 1), (1, 5), (4, 5)))
    for a, b in (((6,), (6,)), ((4, 6), (6,)), ((6,), (2, 6, 3)), ((2, 4, 6), (6, 5)), ((3, 1, 4, 6), (2, 6, 5))):
        yield Case("MatMul", [a, b])
    yield from (Case("MatMul", [(2, 4, 6), b], "0=1") for b in ((6,), (5, 6), (2, 5, 6)))
    yield from each("Embed", [VECTOR], "0=4 1=10 2=1 3=40", "0=4 1=10 3=40 18=2")
    yield from each("MultiHeadAttention", [(5, 6)], *(f"0=8 1=2 2=48 3=6 4=6 {x}" for x in ("", "6=0.3", "18=2")))
    yield Case("MultiHeadAttention", [(5, 8), (7, 3), (2, 5, 7)], "0=8 1=2 2=64 3=3 4=3 5=1")
    yield Case("MultiHeadAttention", [(5, 8), (7, 3), (7, 4), (5, 7)], "0=8 1=2 2=64 3=3 4=4 5=1")
    heads: list[Shape] = [(4, 5, 8), (2, 7, 8), (2, 7, 6)]
    yield Case("SDPA", heads)
    yield Case("SDPA", [*heads, (4, 5, 7)], "5=1 6=0.2")
    yield from each("RotaryEmbed", [(3, 5, 8), (5, 4), (5, 4)], "0=0", "0=1")


def normalizations() -> Iterator[Case]:
    for shape in RANKS:
        yield Case("BatchNorm", [shape], "0=6 1=1e-5")
        yield Case("GroupNorm", [shape], "0=2 1=6")
        yield from each("Scale", [shape], "0=6", "0=6 1=1")
        yield Case("Scale", [shape, VECTOR], "0=-233")
        yield from each("Softmax", [shape], *(f"0={axis} 1=1" for axis in range(-1, len(shape))))
        for kind in ("LayerNorm", "RMSNorm"):
            lengths = {shape[-1], *((63,) if shape == IMAGE else (20, 60) if shape == VOLUME else ())}
            yield from each(kind, [shape], *(f"0={n} 2={affine}" for n in lengths for affine in (0, 1)))
    yield from (Case("PReLU", [shape], f"0={n}") for shape in RANKS[:3] for n in (1, 6))
    yield from (Case("Bias", [shape], "0=6") for shape in RANKS[2:])
    yield from each("InstanceNorm", [IMAGE], "0=6", "0=6 2=0 1=0.1")
    yield from each("Normalize", [IMAGE], "3=6", "0=1 1=1 3=1 9=1", "0=1 4=0 3=6 9=2 2=30.0")
    yield from each("LRN", [IMAGE], "", "1=4 2=0.5 4=2.0", "0=1 1=3", "0=1 1=4 3=0.5")
    yield from (Case("Quantize", [shape], f"0={n}") for shape in RANKS[1:3] for n in (1, 6))
    yield from each("Dequantize", [IMAGE], "0=1", "0=6 1=6")
    yield from each("Requantize", [IMAGE], "0=1 1=1", "0=6 1=6 2=1 3=1")


def elementwise() -> Iterator[Case]:
    kinds = "ReLU Clip HardSigmoid HardSwish GELU ELU CELU SELU Sigmoid TanH Swish Mish Softplus Erf AbsVal Dropout"
    yield from (Case(kind, [IMAGE]) for kind in kinds.split())
    yield from (Case(kind, [MATRIX], "0=0.3") for kind in ("ReLU", "ELU", "CELU", "SELU", "Dropout"))
    yield from (Case(kind, [MATRIX], "0=0.3 1=0.6") for kind in ("Clip", "HardSigmoid", "HardSwish"))
    yield Case("GELU", [MATRIX], "0=1")
    yield from each("UnaryOp", [IMAGE], *(f"0={op}" for op in range(28)))
    yield from each("BinaryOp", [MATRIX, MATRIX], *(f"0={op}" for op in range(19)))
    yield from each("BinaryOp", [MATRIX], *(f"0={op} 1=1 2=0.7" for op in range(19)))
    others: list[Shape] = [(6,), (9,), (1,), (6, 7), (6, 1), (6, 1, 1), (1, 7, 9), (6, 7, 9, 2)]
    for shape in others:
        yield from (Case("BinaryOp", shapes, "0=1") for shapes in ([IMAGE, shape], [shape, IMAGE]))
    yield Case("BinaryOp", [(6, 6), (6,)], "0=1")
    yield from each("Eltwise", [IMAGE] * 3, "0=0", "0=1", "0=2", "0=1 1=0.5,-1.0,2.0")
    yield from each("Reduction", [IMAGE], *(f"0={op} 1=0 2=0.5 3=0,-1 5=1" for op in range(11)))
    for shape in RANKS:
        yield from each("Reduction", [shape], "0=3", "0=3 4=1", "1=0 3=0, 5=1", "1=0 3=-1, 4=1 5=1")


def shapes() -> Iterator[Case]:
    for shape, orders in zip(RANKS, (1, 2, 6, 24), strict=True):
        yield from each("Permute", [shape], *(f"0={k}" for k in range(orders)))
        yield from each("Concat", [shape] * 3, "0=0", "0=-1")
        yield Case("Flatten", [shape])
        yield from (Case("Slice", [shape], x, 3) for x in ("0=1,-233,-233", "0=2,1,-233 1=-1", "2=1,-2"))
        yield from each("Crop", [shape], "9=1, 10=-1, 11=0,", "9=-3, 10=0, 11=-1,", "9=-233, 10=99, 11=0,")
        yield from each("Crop", [shape], "0=1 1=1 13=1 2=2 3=2 4=-233 14=9 5=-233 7=1 8=1")
        yield from each("Reshape", [shape], "0=-1", "0=0 1=-1", "0=-1 1=0 2=0", "0=1 1=-1 11=2 2=3", '6="0w,-1"')
        yield from each("Tile", [shape], "0=0 1=2", "2=2,3", "2=2,1,2")
        yield from each("Padding", [shape], *(f"0=1 1=2 2=2 3=1 7=1 8=2 4={mode} 5=0.5" for mode in range(3)))
    yield Case("Padding", [IMAGE], "0=1 3=2 6=6")
    yield Case("Crop", [IMAGE, (2, 3, 4)], "0=1 1=2 2=3")
    yield Case("Crop", [IMAGE, (3, 4)], "0=1 1=2")
    yield Case("Crop", [IMAGE, (3, 4)], '19="1,neg(1w)" 20="//(0c,2),max(0w,1h)" 21="0,2"')
    yield Case("Reshape", [IMAGE, MATRIX], '6="floor(*(0w,0.4)),-1,round(/(1h,4)),xor(lshift(1,2),3)"')
    yield from each("Reshape", [MATRIX], '12=0 13=0 6="1,1,//(30,0n),0n"', "12=1 0=-1", "13=1 0=10 1=1 2=3")
    yield from each("Squeeze", [(1, 4, 1)], "3=0,", "3=0,1,-1", "0=1", "0=1 1=1 2=1")
    yield Case("Squeeze", [(1, 1)], "3=0,1")
    yield from each("ExpandDims", [MATRIX], "3=0,", "3=1,3", "3=-1,")
    yield from each("ShuffleChannel", [IMAGE], "0=2", "0=2 1=1")
    yield from each("PixelShuffle", [(8, 3, 5)], "0=2", "0=2 1=1")
    yield from each("Reorg", [IMAGE], "0=2", "0=3 1=1")
    yield Case("Split", [IMAGE], "", 2)
    yield Case("Noop", [IMAGE, MATRIX])
    yield from each("MemoryData", [], "0=3", "0=3 1=2 21=0", "0=3 1=2 2=4", "0=3 1=2 11=5 2=4")


def detectors() -> Iterator[Case]:
    priors = ("9=-233 10=-233 13=0.5", "1=9.0,12.0 7=0 8=1 9=40 10=30 11=4.0 12=5.0", "9=-233 10=-233 13=0.5 14=1 15=1")
    yield from each("PriorBox", [IMAGE, (3, 30, 40)], *(f"0=4.0,8.0 2=2.0,3.0 {x}" for x in priors))
    yield from each("DetectionOutput", [(200,), (50, 4), (2, 200)], "0=4 1=0.45 4=0.2", "0=4 1=0.3 2=5 3=9 4=0.1")
    anchors = "0=3 1=2 2=0.2 4=1.0,2.0,3.0,1.5,9.0,7.0,4.0,8.0"
    yield Case("YoloDetectionOutput", [(16, 5, 6)], anchors)
    yield Case("Yolov3DetectionOutput", [(16, 3, 4), (16, 6, 8)], f"{anchors} 5=2.0,3.0,0.0,1.0 6=4.0,2.2")


def all_cases() -> list[Case]:
    return [case for family in (windows, products, normalizations, elementwise, shapes, detectors) for case in family()]
