"""The one-node models of verify_ops.py."""

from collections.abc import Iterator
from itertools import product

import numpy as np

RANDOM = np.random.default_rng(0)


class Case:
    """`outputs` lists the outputs to compare, and `constants` the inputs that the file holds."""

    def __init__(
        self,
        op: str,
        *inputs: np.ndarray | None,
        opset: int = 21,
        outputs: tuple[int, ...] = (0,),
        constants: tuple[int, ...] = (),
        **attributes: object,
    ) -> None:
        self.op, self.inputs, self.opset = op, inputs, opset
        self.outputs, self.constants, self.attributes = outputs, constants, attributes


def noise(*shape: int, scale: float = 1) -> np.ndarray:
    return (scale * RANDOM.standard_normal(shape)).astype(np.float32)


def whole(limit: int, *shape: int, dtype: str = "int64") -> np.ndarray:
    return RANDOM.integers(0, limit, shape).astype(dtype)


def f32(values: object) -> np.ndarray:
    return np.array(values, np.float32)


def i32(values: object) -> np.ndarray:
    return np.array(values, np.int32)


def i64(values: object) -> np.ndarray:
    return np.array(values, np.int64)


def boxes(count: int, extent: float) -> np.ndarray:
    corners = RANDOM.random((count, 2)) * extent
    return f32(np.concatenate([corners, corners + RANDOM.random((count, 2)) * extent / 3], axis=1))


def recurrent(op: str, steps: int, batch: int, units: int, direction: str, **attributes: object) -> Case:
    ways, width = 1 + (direction == "bidirectional"), units * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = [noise(ways, width, units, scale=0.5 / units**0.5) for _ in range(2)] + [noise(ways, 2 * width)]
    states = [noise(ways, batch, units) for _ in range(1 + (op == "LSTM"))]
    lengths = i32([steps - b % steps for b in range(batch)])
    case = Case(op, noise(steps, batch, units), *weights, lengths, *states, constants=(1, 2, 3), direction=direction)
    case.outputs = tuple(range(1 + len(states)))
    case.attributes.update(attributes, hidden_size=units)
    return case


def sampling_cases() -> Iterator[Case]:
    image = noise(2, 3, 9, 14)
    for mode, coordinates in product(
        ("nearest", "linear", "cubic"),
        ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"),
    ):
        for target in ([None, f32([1, 1, 2.5, 0.625])], [None, None, i64([2, 3, 4, 32])]):
            yield Case("Resize", image, *target, mode=mode, coordinate_transformation_mode=coordinates)
    for mode in ("linear", "cubic"):
        yield Case("Resize", image, None, None, i64([2, 3, 4, 5]), mode=mode, antialias=1, exclude_outside=1)
    for mode in ("nearest", "linear"):
        yield Case("Resize", image, f32([1, 1, 0.6, 1.7]), opset=10, mode=mode)
        yield Case("Upsample", image, f32([1, 1, 2, 3]), opset=9, mode=mode)
        yield Case("Upsample", image, opset=7, mode=mode, scales=[1.0, 1.0, 1.5, 2.0])
    for mode, outside, corners in product(("nearest", "linear", "cubic"), ("zeros", "border", "reflection"), (0, 1)):
        yield Case("GridSample", image, noise(2, 7, 5, 2), mode=mode, padding_mode=outside, align_corners=corners)
    for opset, samples in product((10, 16), (0, 2)):
        inputs = image, boxes(9, 24), whole(2, 9)
        yield Case("RoiAlign", *inputs, opset=opset, output_height=3, sampling_ratio=samples, spatial_scale=0.5)
    yield Case("MaxRoiPool", image, f32(np.c_[whole(2, 9), boxes(9, 12)]), pooled_shape=[2, 3])
    for mode in ("DCR", "CRD"):
        yield Case("DepthToSpace", noise(2, 12, 3, 5), blocksize=2, mode=mode)
    yield Case("SpaceToDepth", noise(2, 3, 6, 9), blocksize=3)
    yield Case("MaxPool", image, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 0, 0, 1], outputs=(0, 1))
    yield Case(
        "MaxUnpool", noise(1, 1, 1, 2), i64([[[[6, 8]]]]), i64([1, 1, 3, 5]), kernel_shape=[2, 2], strides=[2, 2]
    )
    yield Case("ConvTranspose", image, noise(3, 2, 3, 3), noise(2), strides=[2, 2], output_shape=[18, 26])
    deformed = noise(2, 4, 6, 7), noise(6, 2, 2, 3), noise(2, 24, 3, 7), noise(6), noise(2, 12, 3, 7)
    yield Case("DeformConv", *deformed, opset=22, group=2, offset_group=2, strides=[2, 1], pads=[0, 1, 0, 1])


def standard_cases() -> Iterator[Case]:
    yield from sampling_cases()
    yield from classical_cases()
    for op, direction in product(("RNN", "GRU", "LSTM"), ("forward", "reverse", "bidirectional")):
        yield recurrent(op, 5, 9, 21, direction)
    yield recurrent("GRU", 5, 3, 21, "bidirectional", linear_before_reset=1, clip=0.7)
    yield recurrent(
        "LSTM",
        5,
        3,
        8,
        "forward",
        activations=["HardSigmoid", "Softsign", "Tanh"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    )
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "...ij,jk,k->i...": [(2, 3, 4, 5), (5, 6), (6,)],
        "iij,k": [(3, 3, 2), (4,)],
        "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 5, 6)],
        "abc,cbd->da": [(2, 3, 4), (4, 3, 5)],
    }
    for equation, shapes in equations.items():
        yield Case("Einsum", *(noise(*shape) for shape in shapes), equation=equation)
    for length, inverse in product((1, 12, 37, 400), (0, 1)):
        yield Case("DFT", noise(3, 20, 2), i64(length), inverse=inverse)
    yield Case("STFT", noise(2, 900, 1), i64(160), noise(400), opset=17)
    yield Case("TopK", noise(3, 500, 2), i64([20]), axis=1, largest=0, outputs=(0, 1))
    yield Case("TopK", noise(3, 50), opset=9, k=4, outputs=(0, 1))
    yield Case("NonMaxSuppression", boxes(600, 9).reshape(2, -1, 4), noise(2, 3, 300), i64([90]), f32([0.3]), f32([-1]))
    yield Case("GroupNormalization", noise(2, 6, 5, 4), noise(6), noise(6), num_groups=3)
    yield Case("InstanceNormalization", noise(2, 19, 50), noise(19), noise(19))
    yield Case("BatchNormalization", noise(2, 3, 4), *(abs(noise(3, 4)) for _ in range(4)), opset=7, spatial=0)
    yield Case("LRN", noise(2, 9, 3, 4), size=5, alpha=0.3)
    yield Case("GlobalLpPool", noise(2, 3, 4, 5), p=3)
    yield Case("Hardmax", noise(2, 3, 4), opset=11)
    yield Case("ReduceLogSumExp", noise(2, 3, 4, scale=200), opset=13, axes=[0, 2], keepdims=0)
    yield Case("OneHot", whole(5, 2, 3), i64(4), f32([-1, 3]), opset=11, axis=0)
    yield Case("DynamicQuantizeLinear", noise(5, 40), outputs=(0, 1, 2))
    x, w, zero = whole(256, 1, 4, 6, 6, dtype="uint8"), whole(256, 5, 4, 3, 3, dtype="uint8"), np.array(120, np.uint8)
    yield Case("ConvInteger", x, w, zero, zero, pads=[1, 1, 1, 1])
    yield Case("QLinearConv", x, f32(0.1), zero, w, abs(noise(5)), zero, f32(30), zero, whole(999, 5, dtype="int32"))


def forest(op: str, votes: str, targets: list[int], low: float, **attributes: object) -> Case:
    """Two trees of two branches each and one that is a lone leaf. Each leaf votes for all of `targets`."""
    trees, nodes = [0] * 5 + [1] * 5 + [2], [*range(5), *range(5), 0]
    modes = ["BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "LEAF"] * 2 + ["LEAF"]
    cast = [(trees[i], nodes[i], target) for i, mode in enumerate(modes) if mode == "LEAF" for target in targets]
    x = noise(40, 3)
    x[::7, 1] = np.nan
    case = Case(f"ai.onnx.ml.{op}", x, outputs=(0, 1) if votes == "class" else (0,))
    case.attributes.update(attributes, nodes_treeids=trees, nodes_nodeids=nodes, nodes_modes=modes)
    case.attributes.update(nodes_truenodeids=[1, 0, 3, 0, 0] * 2 + [0], nodes_falsenodeids=[2, 0, 4, 0, 0] * 2 + [0])
    case.attributes.update(nodes_featureids=[i % 3 for i in range(11)], nodes_values=noise(11, scale=0.5).tolist())
    case.attributes["nodes_missing_value_tracks_true"] = [i % 2 for i in range(11)]
    for i, name in enumerate(("treeids", "nodeids", "ids")):
        case.attributes[f"{votes}_{name}"] = [vote[i] for vote in cast]
    case.attributes[f"{votes}_weights"] = RANDOM.uniform(low, 0.33, len(cast)).tolist()
    return case


def classical_cases() -> Iterator[Case]:
    for aggregate in ("SUM", "AVERAGE", "MIN", "MAX"):
        yield forest(
            "TreeEnsembleRegressor",
            "target",
            [0, 1],
            -1,
            n_targets=2,
            aggregate_function=aggregate,
            base_values=[1.0, 2.0],
        )
    op = "TreeEnsembleClassifier"
    for transform in ("NONE", "SOFTMAX", "LOGISTIC"):
        yield forest(op, "class", [0, 1, 2], -1, classlabels_int64s=[7, 8, 9], post_transform=transform)
        linear = Case("ai.onnx.ml.LinearClassifier", noise(9, 2), outputs=(0, 1), post_transform=transform)
        linear.attributes.update(coefficients=noise(6).tolist(), intercepts=[0.1, 0.2, 0.3], classlabels_ints=[7, 8, 9])
        yield linear
    yield forest(op, "class", [0], 0, classlabels_int64s=[0, 1])
    yield forest(op, "class", [0], -0.33, classlabels_int64s=[0, 1])
    yield forest(op, "class", [0], -0.33, classlabels_int64s=[0, 1], post_transform="LOGISTIC", base_values=[0.1])
    yield Case("ai.onnx.ml.OneHotEncoder", whole(5, 4, 2), cats_int64s=[3, 1, 2])
    yield Case("ai.onnx.ml.FeatureVectorizer", noise(2, 3), noise(2, 2), inputdimensions=[2, 4])
    yield Case("ai.onnx.ml.Scaler", noise(3, 2), offset=[1.0, 2.0], scale=[3.0, 4.0])
    yield Case("ai.onnx.ml.Imputer", f32([[1, np.nan]]), imputed_value_floats=[5.0], replaced_value_float=np.nan)
    yield Case("ai.onnx.ml.LinearRegressor", noise(3, 2), coefficients=[1.0, 2, 3, 4], intercepts=[5.0, 6], targets=2)
    for norm in ("MAX", "L1", "L2"):
        yield Case("ai.onnx.ml.Normalizer", noise(3, 9), norm=norm)


def group_query_cases() -> Iterator[Case]:
    tables = [f32(wave(np.outer(np.arange(16), 0.5 ** np.arange(8)))) for wave in (np.cos, np.sin)]
    forms: list[dict[str, object]] = [
        {},
        {"local_window_size": 3},
        {"softcap": 1.5, "scale": 0.4},
        {"smooth_softmax": 1},
    ]
    forms += [{"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}]
    # A prompt, a padded prompt, a step with a growing cache, one with a cache of fixed size, and a later prompt.
    for (tokens, room, ends), form, packed in product(
        [(5, 0, [4, 4]), (5, 0, [4, 2]), (1, 6, [6, 6]), (1, 9, [6, 3]), (3, 4, [6])], forms, (False, True)
    ):
        batch = len(ends)
        new = [noise(batch, tokens, 16 * heads) for heads in (4, 2, 2)]
        filled = np.arange(room)[:, None] <= i32(ends)[:, None, None, None] - tokens
        past = [noise(batch, 2, room, 16) * filled if room else None for _ in range(2)]
        inputs = [np.concatenate(new, axis=2), None, None] if packed else new
        inputs += [*past, i32(ends), i32(max(ends) + 1), *(tables if "do_rotary" in form else [])]
        case = Case("com.microsoft.GroupQueryAttention", *inputs, outputs=(0, 1, 2), num_heads=4, kv_num_heads=2)
        case.attributes.update(form)
        yield case


def block_cases() -> Iterator[Case]:
    for bits, rows, form in product((2, 4, 8), (1, 13), ("middle", "packed", "floats")):
        levels, scales = whole(256, 70, 3, 4 * bits, dtype="uint8"), noise(70, 3, scale=0.01)
        packed = whole(256, 70, -(-3 * bits // 8), dtype="uint8")
        zeros = {"middle": None, "packed": packed, "floats": noise(70, 3)}[form]
        if form != "floats" or bits == 4:
            inputs = noise(2, rows, 90), levels, scales, zeros, None, noise(70)
            constants = (1, 2, 5) if zeros is None else (1, 2, 3, 5)
            yield Case("com.microsoft.MatMulNBits", *inputs, constants=constants, K=90, N=70, bits=bits, block_size=32)
    for bits, has_zeros in product((4, 8), (False, True)):
        tables = [whole(256, 9, 8 * bits, dtype="uint8"), whole(9, 2, 5), noise(9, 4)]
        tables += [whole(256, 9, bits // 2, dtype="uint8")] * has_zeros
        yield Case("com.microsoft.GatherBlockQuantized", *tables, constants=(0, 2), bits=bits, block_size=16)


def microsoft_cases() -> Iterator[Case]:
    x, row = noise(2, 5, 24), noise(24)
    for op, inputs in {"Gelu": [x], "BiasGelu": [x, row], "FastGelu": [x, row], "QuickGelu": [x]}.items():
        yield Case(f"com.microsoft.{op}", *inputs)
    yield Case("com.microsoft.FusedMatMul", noise(2, 7, 3), noise(5, 7), transA=1, transB=1, alpha=0.5)
    yield Case("com.microsoft.FusedMatMul", noise(3, 2, 7), noise(7, 2, 5), transBatchA=1, transBatchB=1)
    yield Case("SimplifiedLayerNormalization", x, row, axis=-1, epsilon=1e-6)
    for skip in (noise(2, 5, 24), noise(5, 24)):
        yield Case("com.microsoft.SkipLayerNormalization", x, skip, row, noise(24), noise(24), outputs=(0, 3))
        yield Case("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, row, noise(24), outputs=(0, 3))
    flags = i32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
    for mask, positions in ((flags, None), (None, whole(7, 2, 5, dtype="int32"))):
        ids = whole(9, 2, 5, dtype="int32"), whole(2, 2, 5, dtype="int32")
        tables = noise(9, 24), noise(7, 24), noise(2, 24), row, noise(24)
        yield Case("com.microsoft.EmbedLayerNormalization", *ids, *tables, mask, positions, outputs=(0, 1, 2))
    for given, positions, interleaved in product((x, noise(2, 3, 5, 8)), (i64([2]), whole(9, 2, 5)), (0, 1)):
        yield Case("com.microsoft.RotaryEmbedding", given, positions, noise(9, 4), noise(9, 4), interleaved=interleaved)
    partial = x, whole(9, 2, 5), noise(9, 2), noise(9, 2)
    yield Case("com.microsoft.RotaryEmbedding", *partial, num_heads=3, rotary_embedding_dim=4)

    op, weights = "com.microsoft.Attention", (noise(24, 72, scale=0.2), noise(72))
    masks = [None, flags, i32([3, 5]), i32([4, 5, 1, 0]), whole(2, 2, 5, 5, dtype="int32") | np.eye(5, dtype="int32")]
    for mask, bias in product(masks, (None, noise(1, 3, 5, 5))):
        yield Case(op, x, *weights, mask, None, bias, num_heads=3)
        if mask is None or mask.shape != (4,):
            yield Case("com.microsoft.MultiHeadAttention", x, -x, 2 * x, noise(72), mask, bias, num_heads=3, scale=0.2)
    yield Case(op, x, noise(24, 54, scale=0.2), noise(54), num_heads=3, qkv_hidden_sizes=[12, 12, 30])
    yield Case(op, x, *weights, flags, num_heads=3, unidirectional=1, mask_filter_value=-2.0)
    yield Case(op, x, *weights, None, noise(2, 2, 3, 4, 8), num_heads=3, unidirectional=1, outputs=(0, 1))
    op, past = "com.microsoft.MultiHeadAttention", (noise(2, 3, 4, 8), noise(2, 3, 4, 8))
    yield Case(op, x, noise(2, 7, 24), noise(2, 7, 30), num_heads=3)
    yield Case(op, x, *past, num_heads=3)
    yield Case(op, x, -x, 2 * x, noise(72), None, None, *past, num_heads=3, unidirectional=1, outputs=(0, 1, 2))
    yield from group_query_cases()
    yield from block_cases()


def full_forest(trees: int, depth: int, rows: int, features: int) -> Case:
    """Node n has the children 2n + 1 and 2n + 2."""
    inner, size = 2**depth - 1, 2 ** (depth + 1) - 1
    nodes, leaves = list(product(range(trees), range(size))), list(product(range(trees), range(inner, size)))
    return Case(
        "ai.onnx.ml.TreeEnsembleRegressor",
        noise(rows, features),
        n_targets=1,
        nodes_treeids=[tree for tree, _ in nodes],
        nodes_nodeids=[n for _, n in nodes],
        nodes_featureids=whole(features, len(nodes)).tolist(),
        nodes_values=noise(len(nodes)).tolist(),
        nodes_modes=["BRANCH_LEQ" if n < inner else "LEAF" for _, n in nodes],
        nodes_truenodeids=[2 * n + 1 if n < inner else 0 for _, n in nodes],
        nodes_falsenodeids=[2 * n + 2 if n < inner else 0 for _, n in nodes],
        target_treeids=[tree for tree, _ in leaves],
        target_nodeids=[n for _, n in leaves],
        target_ids=[0] * len(leaves),
        target_weights=noise(len(leaves)).tolist(),
    )


def everyday_cases() -> Iterator[Case]:
    maps, pixels, ids = noise(2, 48, 60, 70), whole(256, 1, 3, 360, 500, dtype="uint8"), whole(999, 60, 2000)
    yield Case("Transpose", maps, perm=[0, 2, 3, 1])
    yield Case("Transpose", pixels, perm=[0, 2, 3, 1])
    yield Case("Slice", maps, i64([1, 0]), i64([60, 70]), i64([2, 3]), i64([2, 2]), constants=(1, 2, 3, 4))
    yield Case("Pad", maps, i64([0, 0, 3, 3] * 2), constants=(1,), mode="reflect")
    yield Case("Expand", maps[:, :, :1], i64(maps.shape), constants=(1,))
    yield Case("DepthToSpace", maps, blocksize=2, mode="CRD")
    yield Case("SpaceToDepth", maps, blocksize=2)
    yield Case("Where", maps > 0, maps, f32(0))
    yield Case("Pow", np.abs(maps), f32(1.7), constants=(1,))
    yield Case("Add", pixels, pixels)
    yield Case("Cast", pixels, to=7)
    for op in ("Div", "Mod", "Equal", "Min"):
        yield Case(op, ids, i64(37), constants=(1,))
    for op in ("ReduceMean", "ReduceMax", "ReduceLogSumExp"):
        yield Case(op, maps, i64([0, 2, 3]), constants=(1,))
    yield Case("ReduceMax", pixels, i64([1]), constants=(1,))
    yield Case("ArgMax", maps, axis=1)
    yield Case("Hardmax", maps)
    yield Case("LpNormalization", maps, axis=1)
    yield Case("LRN", maps, size=5)
    yield Case("OneHot", ids[0], i64(999), f32([0, 1]), constants=(1, 2))
    yield Case("NonZero", maps > 1)
    yield Case("TopK", ids, i64([10]), constants=(1,), outputs=(0, 1))
    yield Case("Einsum", maps, maps, equation="bhid,bhjd->bhij")
    yield Case("ConvTranspose", maps, noise(48, 24, 4, 4), constants=(1,), strides=[2, 2], pads=[1] * 4)
    yield Case("MaxPool", maps, outputs=(0, 1), kernel_shape=[2, 2], strides=[2, 2])
    yield Case("Resize", pixels, None, None, i64([1, 3, 720, 1000]), constants=(3,))
    levels, filters = whole(256, 1, 48, 60, 70, dtype="uint8"), whole(256, 64, 48, 3, 3, dtype="uint8")
    yield Case(
        "ConvInteger", levels, filters, np.array(120, np.uint8), np.array(128, np.uint8), constants=(1, 3), pads=[1] * 4
    )
    for rows in (1, 2000):
        yield full_forest(200, 6, rows, 40)


def timed_cases() -> Iterator[Case]:
    yield from everyday_cases()
    for mode in ("nearest", "linear", "cubic"):
        yield Case("Resize", noise(1, 64, 80, 80), None, f32([1, 1, 2, 2]), constants=(2,), mode=mode)
    yield Case("Resize", noise(1, 3, 480, 640), None, None, i64([1, 3, 800, 1066]), constants=(3,), mode="linear")
    for channels in (3, 32):
        yield Case("GridSample", noise(4, channels, 64, 64), noise(4, 100, 100, 2, scale=0.5))
    regions = noise(1, 256, 50, 68), boxes(300, 50), whole(1, 300)
    yield Case("RoiAlign", *regions, output_height=7, output_width=7, sampling_ratio=2)
    yield Case("TopK", noise(1, 150000), i64([1000]), constants=(1,), outputs=(0, 1))
    yield Case("TopK", noise(8, 50257), i64([50]), constants=(1,), outputs=(0, 1))
    yield Case("NonMaxSuppression", boxes(4000, 99)[None], noise(1, 1, 4000), i64([2000]), f32([0.5]))
    yield Case("GatherElements", noise(256, 1000), whole(1000, 256, 500), axis=1)
    yield Case("ScatterElements", noise(256, 1000), whole(1000, 256, 500), noise(256, 500), axis=1, reduction="add")
    yield Case("GatherND", noise(200, 300, 4), whole(200, 50000, 2))
    yield Case("CumSum", noise(64, 100, 100), i64(1), constants=(1,))
    yield Case("Trilu", noise(512, 512))
    yield Case("RMSNormalization", noise(128, 2048), noise(2048), opset=23)
    yield Case("GroupNormalization", noise(1, 320, 32, 32), noise(320), noise(320), num_groups=32)
    yield Case("InstanceNormalization", noise(1, 512, 3200), noise(512), noise(512))
    yield recurrent("LSTM", 100, 1, 256, "forward")
    yield recurrent("LSTM", 50, 16, 256, "bidirectional")
    yield recurrent("GRU", 100, 1, 128, "bidirectional", linear_before_reset=1)
    yield Case("STFT", noise(1, 160000, 1), i64(160), noise(400), constants=(1, 2), opset=17)
    yield Case("DFT", noise(64, 1024, 2))
    yield Case("QuantizeLinear", noise(1, 64, 112, 112), f32(0.02), np.array(128, np.uint8))
    yield Case("Attention", noise(1, 12, 256, 64), noise(1, 4, 256, 64), noise(1, 4, 256, 64), opset=23, is_causal=1)
    yield Case("com.microsoft.RotaryEmbedding", noise(1, 256, 1024), i64([0]), noise(256, 32), noise(256, 32))
    weights = noise(384, 1152, scale=0.05), noise(1152)
    yield Case("com.microsoft.Attention", noise(1, 128, 384), *weights, i32([100]), constants=(1, 2), num_heads=12)
    step = noise(1, 1, 1536), None, None, noise(1, 4, 500, 64), noise(1, 4, 500, 64), i32([500]), i32(501)
    yield Case("com.microsoft.GroupQueryAttention", *step, outputs=(0, 1, 2), num_heads=16, kv_num_heads=4)
