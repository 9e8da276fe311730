"""Runs trained models through `spindle quantize`, and gives their accuracy on other inputs and their lead over f32.

The photographs are those that scikit-image and scikit-learn ship. The sentences are the Python Language Reference's.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import TypeAlias

import numpy as np
import onnxruntime
import skimage
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_sample_images
from transformers import AutoTokenizer

from export import export_onnx
from report import with_spread
from sentences import sentences
from suite import SPINDLE, TRAINED_MINILM, Arrays, ModelFiles
from turns import Contestant, Settings, execute, input_arguments, output_name

Floats: TypeAlias = NDArray[np.float32]

TRAINED_RESNET50 = "resnet50.a1_in1k"
PHOTOGRAPHS = ("astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg", "camera.png")
SAMPLES = 64
PIXELS = 224
# Between the two largest logits in f32.
CLEAR_MARGIN = 0.25


def crops(count: int) -> list[Arrays]:
    """Of half a photograph's shorter side or more, normalised as for ImageNet."""
    photographs = [Image.open(Path(skimage.data_dir, name)).convert("RGB") for name in PHOTOGRAPHS]
    photographs += [Image.fromarray(array) for array in load_sample_images().images]
    random = np.random.default_rng(0)
    drawn: list[Arrays] = []
    for _ in range(count):
        photograph = photographs[random.integers(len(photographs))]
        side = random.uniform(0.5, 1) * min(photograph.size)
        left, top = (random.uniform(0, length - side) for length in photograph.size)
        pixels = np.asarray(photograph.resize((PIXELS, PIXELS), box=(left, top, left + side, top + side))) / 255
        normalised = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        drawn.append({"input": normalised.transpose(2, 0, 1)[None].astype(np.float32, order="C")})
    return drawn


def texts(count: int) -> list[Arrays]:
    tokenizer = AutoTokenizer.from_pretrained(f"sentence-transformers/{TRAINED_MINILM}")
    chosen = np.random.default_rng(0).choice(sentences(), count, replace=False)
    return [
        dict(tokenizer(str(text), return_tensors="np", truncation=True, return_token_type_ids=True)) for text in chosen
    ]


def mean_cosine(ours: list[Floats], theirs: list[Floats]) -> str:
    pooled = [[states[0].mean(axis=0) for states in side] for side in (ours, theirs)]
    cosines = [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in zip(*pooled, strict=True)]
    return f"mean cosine {np.mean(cosines):.4f}"


def same_top_class(ours: list[Floats], theirs: list[Floats]) -> str:
    same = np.array([a.argmax() == b.argmax() for a, b in zip(ours, theirs, strict=True)])
    clear = np.array([np.ptp(np.sort(logits[0])[-2:]) > CLEAR_MARGIN for logits in theirs])
    apart = f"{same[clear].mean():.1%} of the {clear.mean():.0%} without a near tie"
    return f"the same top class on {same.mean():.1%}, and on {apart}"


@dataclass(frozen=True)
class Task:
    draw: Callable[[int], list[Arrays]]
    score: Callable[[list[Floats], list[Floats]], str]
    max_error: float


TASKS = {TRAINED_MINILM: Task(texts, mean_cosine, 0.1), TRAINED_RESNET50: Task(crops, same_top_class, 0.01)}


def save(sample: Arrays, folder: Path) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in sample.items():
        np.save(folder / f"{name}.npy", array)
    return {name: folder / f"{name}.npy" for name in sample}


def measure(name: str, args: argparse.Namespace, scratch: Path) -> str:
    task, files = TASKS[name], ModelFiles(name)
    if not files.onnx.exists():
        export_onnx(files)
    inputs = task.draw(SAMPLES + args.tests)
    for index, sample in enumerate(inputs[:SAMPLES]):
        save(sample, scratch / "samples" / f"{index:02}")
    model, output = scratch / "model.sdfb", scratch / "output.npy"
    error = f"--max-error={args.max_error or task.max_error}"
    print(
        execute([SPINDLE, "quantize", files.onnx, model, f"--samples={scratch / 'samples'}", error], {}),
        file=sys.stderr,
    )
    execute(
        [
            SPINDLE,
            "convert",
            model,
            model,
            "--prepack",
            *(f"--shape={key}={','.join(map(str, value.shape))}" for key, value in inputs[0].items()),
        ],
        {},
    )

    session = onnxruntime.InferenceSession(files.onnx)
    theirs = [session.run(None, sample)[0] for sample in inputs[SAMPLES:]]
    del session
    ours = []
    for sample in inputs[SAMPLES:]:
        arguments = input_arguments(save(sample, scratch / "test"))
        execute([SPINDLE, "run", model, *arguments, f"--output={output_name(files.onnx)}={output}"], {})
        ours.append(np.load(output))

    settings = Settings(threads=2, callers=1, avx2=False)
    peers = [Contestant(engine, files, settings, SPINDLE, scratch) for engine in ("onnxruntime", "openvino")]
    bench: list[str | Path] = [
        SPINDLE,
        "bench",
        model,
        *input_arguments(files.input_paths()),
        "--json",
        "--seconds=0.5",
    ]
    times: list[list[float]] = [[], [], []]
    for _ in range(args.rounds):
        times[0].append(json.loads(execute(bench, {"SPINDLE_THREADS": "2"}))["median_ms"])
        for taken, peer in zip(times[1:], peers, strict=True):
            taken.append(peer.take_turn(0.5, cached=False)["run_ms"])
    lead = min(map(median, times[1:])) / median(times[0])
    return f"| {' | '.join([name, *map(with_spread, times), f'{lead:.2f}x', task.score(ours, theirs)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(TASKS))
    parser.add_argument("--max-error", type=float, help="default: each model's own")
    parser.add_argument("--tests", type=int, default=300, help="inputs to score on, besides the samples")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    print("| One run, ms | Quantized | ONNX Runtime, f32 | OpenVINO, f32 | Lead | Against f32 |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    for name in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(name, args, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
