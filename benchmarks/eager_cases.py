"""The ops of eager.py, each with the same work in NumPy and in PyTorch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn import functional

Peer = Callable[..., Any] | None


@dataclass(frozen=True)
class Form:
    """The size, type and layout of a case's arrays."""

    rows: int
    columns: int
    dtype: str = "float32"
    layout: str = "c"

    def arrange(self, values: np.ndarray) -> np.ndarray:
        array = np.asarray(values * 100 if self.dtype.startswith("int") else values).astype(self.dtype)
        if array.ndim == 0:
            return array
        if self.layout == "strided":
            return np.repeat(array, 2, axis=-1)[..., ::2]
        return np.asfortranarray(array) if self.layout == "f" else array

    @cache  # noqa: B019
    def input(self, name: str) -> np.ndarray:
        random = np.random.default_rng(list(name.encode()))
        rows, columns = self.rows, self.columns
        # Products, factorizations and layers do more for each element, so their arrays are smaller.
        side, pixels = max(rows // 5, 4), max(rows // 28, 4)
        channels = max(columns // 40, 3)
        shapes = {
            "row": (columns,),
            "column": (rows, 1),
            "one": (),
            "left": (2 * side, 3 * side),
            "right": (3 * side, 2 * side + 3),
            "vector": (columns,),
            "batch": (12, side // 2, side // 2),
            "image": (2, channels, pixels, pixels),
            "filters": (channels + 5, channels, 3, 3),
            "channel": (channels,),
            "signal": (rows, 1 << (columns.bit_length() - 1), 1),
        }
        match name:
            case "mask":
                return self.input("x") > 0
            case "picks":
                return random.integers(0, rows, rows)
            case "across":
                return random.integers(0, columns, (rows, columns))
            case "classes":
                return random.integers(0, columns, rows)
            case "segments":
                return np.arange(rows) // 3
            case "positive":
                return self.arrange(random.uniform(0.1, 3, (rows, columns)))
            case "variance":
                return self.arrange(random.uniform(0.1, 3, channels))
            case "definite":
                a = random.standard_normal((side, side))
                return self.arrange(a @ a.T / side + np.eye(side))
        return self.arrange(np.asarray(random.standard_normal(shapes.get(name, (rows, columns)))))


FORMS = {
    "tiny": Form(6, 10),
    "medium": Form(190, 333),
    "large": Form(1250, 1700),
    "f-order": Form(1250, 1700, layout="f"),
    "strided": Form(1250, 1700, layout="strided"),
    "f64": Form(1250, 1700, "float64"),
    "i32": Form(1250, 1700, "int32"),
}


@dataclass(frozen=True)
class Case:
    op: str
    # Names for Form.input, with spaces between them.
    inputs: str
    numpy: Peer
    torch: Peer
    arguments: tuple[float, ...] = ()
    takes_integers: bool = False
    is_random: bool = False

    @property
    def name(self) -> str:
        return " ".join([self.op, self.inputs.replace(" ", ","), *map(str, self.arguments[:4])])


def unary() -> Iterator[Case]:
    for op in ("abs", "square", "sign"):
        yield Case(op, "x", getattr(np, op), getattr(torch, op), takes_integers=True)
    for op in ("exp", "tanh", "sin", "cos", "tan", "atan", "sinh", "expm1", "floor", "round", "isnan", "isfinite"):
        yield Case(op, "x", getattr(np, op), getattr(torch, op))
    for op in ("log", "log1p", "sqrt"):
        yield Case(op, "positive", getattr(np, op), getattr(torch, op))
    for op in ("relu", "sigmoid", "softplus", "elu", "selu", "mish", "logsigmoid"):
        yield Case(op, "x", None, getattr(functional, op))
    yield Case("rsqrt", "positive", None, torch.rsqrt)
    yield Case("erf", "x", None, torch.erf)
    yield Case("gelu_erf", "x", None, functional.gelu)
    yield Case("swish", "x", None, functional.silu)
    yield Case("clipbyvalue", "x", lambda x: x.clip(-1, 1), lambda x: x.clip(-1, 1), (-1.0, 1.0), True)
    yield Case("cast", "x", lambda x: x.astype(np.float16), torch.Tensor.half, (3,), True)
    yield Case("cast", "x", lambda x: x.astype(np.int64), torch.Tensor.long, (10,), True)
    yield Case("copy", "x", np.copy, torch.clone, takes_integers=True)
    yield Case("zeros_as", "x", np.zeros_like, torch.zeros_like)


def pairwise() -> Iterator[Case]:
    for inputs in ("x y", "x row", "x column", "x one"):
        yield Case("add", inputs, np.add, torch.add, takes_integers=True)
    for op in ("multiply", "maximum", "greater"):
        yield Case(op, "x y", getattr(np, op), getattr(torch, op), takes_integers=True)
    yield Case("divide", "x positive", np.divide, torch.divide)
    yield Case("floormod", "x positive", np.mod, torch.remainder, takes_integers=True)
    yield Case("Pow", "positive y", np.power, torch.pow)
    yield Case("tf_atan2", "x y", np.atan2, torch.atan2)
    yield Case("pow", "x", lambda x: x**2, lambda x: x**2, (2.0,))
    yield Case("mul_scalar", "x", lambda x: x * 3, lambda x: x * 3, (3.0,), True)
    yield Case("select", "mask x y", np.where, torch.where, takes_integers=True)
    yield Case("boolean_and", "mask mask", np.logical_and, torch.logical_and)
    yield Case("axpy", "x y", lambda x, y: 2 * x + y, lambda x, y: torch.add(y, x, alpha=2), (2.0,))


def along(function: Peer, axis: int | None, **more: object) -> Peer:
    """NumPy's and PyTorch's reductions both take `axis`."""
    keywords = more if axis is None else {"axis": axis, **more}
    return function and (lambda x: function(x, **keywords))


def reductions() -> Iterator[Case]:
    for axis in (None, 0, 1):
        axes = () if axis is None else (axis,)
        for op, numpy, peer, takes_integers in (
            ("reduce_sum", np.sum, torch.sum, True),
            ("reduce_mean", np.mean, torch.mean, False),
            ("reduce_max", np.max, torch.amax, True),
            ("argmax", np.argmax, torch.argmax, True),
            ("reduce_norm2", np.linalg.norm, torch.linalg.vector_norm, False),
        ):
            yield Case(op, "x", along(numpy, axis), along(peer, axis), axes, takes_integers)
        yield Case("std", "x", along(np.std, axis, ddof=1), along(torch.std, axis), axes)
        yield Case("any", "mask", along(np.any, axis), along(torch.any, axis), axes)
    for axis in (0, 1):
        yield Case("cumsum", "x", along(np.cumsum, axis), along(torch.cumsum, axis), (0, 0, axis), True)
        yield Case("softmax", "x", None, along(torch.softmax, axis), (axis,))
    yield Case("log_softmax", "x", None, along(torch.log_softmax, 1))
    yield Case("reduce_logsumexp", "x", None, along(torch.logsumexp, 1), (1,))
    yield Case("countNonZero", "x", np.count_nonzero, torch.count_nonzero)
    yield Case("dot", "x y", np.vdot, lambda x, y: (x * y).sum())
    yield Case("cosinesimilarity", "x y", None, functional.cosine_similarity, (1,))
    yield Case("euclidean", "x y", lambda x, y: np.linalg.norm(x - y, axis=1), lambda x, y: (x - y).norm(dim=1), (1,))
    yield Case("top_k", "x", None, lambda x: x.topk(5)[0], (5, -1, True))


def movement() -> Iterator[Case]:
    for axis in (0, 1):
        yield Case("concat", "x y", lambda *xs, a=axis: np.concat(xs, a), lambda *xs, a=axis: torch.cat(xs, a), (axis,))
        yield Case("reverse", "x", lambda x, a=axis: np.flip(x, a).copy("K"), lambda x, a=axis: x.flip(a), (axis,))
    yield Case("stack", "x y", lambda *xs: np.stack(xs, 2), lambda *xs: torch.stack(xs, 2), (2,))
    yield Case("flatten", "x", np.ndarray.flatten, lambda x: x.clone(memory_format=torch.contiguous_format).view(-1))
    yield Case("tile", "x", lambda x: np.tile(x, (1, 2)), lambda x: x.tile(1, 2), (1, 2))
    yield Case("repeat", "x", lambda x: x.repeat(2, 1), lambda x: x.repeat_interleave(2, 1), (2, 1))
    yield Case("pad", "x", lambda x: np.pad(x, 2), lambda x: functional.pad(x, (2,) * 4), (0, 2, 2, 2, 2))
    yield Case("gather", "x picks", lambda x, i: x[i], lambda x, i: x.index_select(0, i), takes_integers=True)
    yield Case("gather", "x classes", lambda x, i: x.take(i, 1), lambda x, i: x.index_select(1, i), (1,))
    yield Case(
        "gather_elements", "x across", lambda x, i: np.take_along_axis(x, i, 1), lambda x, i: x.gather(1, i), (1,)
    )
    yield Case("scatter_add", "x picks y", None, lambda x, i, y: x.index_add(0, i, y))
    yield Case("scatter_elements", "x across y", None, lambda x, i, y: x.scatter_add(1, i, y), (1, 1))
    yield Case("segment_sum", "x segments", None, lambda x, i: x.new_zeros(i[-1] + 1, x.shape[1]).index_add_(0, i, x))
    yield Case("onehot", "classes", None, lambda i: functional.one_hot(i, 1700), (-1, 1700))
    yield Case("non_zero", "mask", lambda x: np.array(x.nonzero()), lambda x: x.nonzero().T)
    # The op also gives the inverse and the counts.
    more = {"return_inverse": True, "return_counts": True}
    yield Case("unique_slices", "x", lambda x: np.unique(x, **more)[0], lambda x: x.unique(**more)[0], (), True)


def products() -> Iterator[Case]:
    for inputs in ("left right", "x vector", "batch batch"):
        yield Case("matmul", inputs, np.matmul, torch.matmul, takes_integers=inputs == "left right")
    for op, name in (("cholesky", "cholesky"), ("matrix_inverse", "inv"), ("svd", "svdvals")):
        yield Case(op, "definite", getattr(np.linalg, name), getattr(torch.linalg, name))
    yield Case("solve", "definite definite", np.linalg.solve, torch.linalg.solve)
    yield Case("dft", "signal", None, lambda x: torch.view_as_real(torch.fft.rfft(x[..., 0])), (1, False, True))


def layers() -> Iterator[Case]:
    window = (3, 3, 2, 2, 1, 1, 1, 1, 0)
    convolution = (3, 3, 1, 1, 1, 1, 1, 1, 0, 0, 1)
    yield Case("conv2d", "image filters", None, lambda x, w: functional.conv2d(x, w, padding=1), convolution)
    yield Case("maxpool2d", "image", None, lambda x: functional.max_pool2d(x, 3, 2, 1), window)
    yield Case("avgpool2d", "image", None, lambda x: functional.avg_pool2d(x, 3, 2, 1), (*window, 1))
    yield Case("upsampling2d", "image", None, lambda x: functional.interpolate(x, scale_factor=2), (2, 2, 1))
    yield Case("batchnorm", "image channel variance", None, functional.batch_norm, (0, 0, 1, 1e-5))
    yield Case("layer_norm", "x row", None, lambda x, g: functional.layer_norm(x, g.shape, g), (1, 1e-5))
    yield Case("dropout_inverted", "x", None, functional.dropout, (0.5,), is_random=True)
    yield Case("mean_sqerr_loss", "x one y", None, lambda x, w, y: functional.mse_loss(x, y, reduction="sum") * w, (1,))
    loss = "sparse_softmax_cross_entropy_loss_with_logits"
    yield Case(loss, "classes x", None, lambda i, x: functional.cross_entropy(x, i, reduction="none"))


FAMILIES = {family.__name__: list(family()) for family in (unary, pairwise, reductions, movement, products, layers)}
