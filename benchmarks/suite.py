"""Names of the benchmark models, and where their files are kept."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]

ROOT = Path(__file__).resolve().parent.parent
MODELS_DIR = ROOT / "build" / "models"
TRAINED_DIR = ROOT / "build" / "trained"
SPINDLE = ROOT / "build" / "release" / "bin" / "spindle"

# The largest relative L2 error that counts as the same answer in f32.
TOLERANCE = 1e-4

SUITE = (
    "resnet18",
    "resnet50",
    "squeezenet1_1",
    "mobilenet_v2",
    "mobilenet_v3_large",
    "efficientnet_b0",
    "shufflenet_v2_x1_0",
    "convnext_tiny",
    "vit_small_patch16_224",
    "minilm@128",
    "minilm@16",
)
TRAINED_RESNET = "resnet18.a1_in1k"
TRAINED_MINILM = "all-MiniLM-L6-v2"
GENERATOR = "distilgpt2"


@dataclass(frozen=True)
class ModelFiles:
    """A model is named ARCHITECTURE or ARCHITECTURE@SIZE: pixels a side, or tokens."""

    name: str
    batch: int = 1
    folder: Path = MODELS_DIR

    @property
    def stem(self) -> str:
        return self.name.replace("@", "_") + (f"_b{self.batch}" if self.batch > 1 else "")

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.stem}.{suffix}"

    @property
    def onnx(self) -> Path:
        return self.path("onnx")

    def input_paths(self) -> dict[str, Path]:
        prefix = f"{self.stem}.in."
        found = sorted(self.folder.glob(f"{prefix}*.npy"))
        return {path.stem.removeprefix(prefix): path for path in found}

    def inputs(self) -> Arrays:
        return {name: np.load(path) for name, path in self.input_paths().items()}

    def save_inputs(self, inputs: Arrays) -> None:
        for name, array in inputs.items():
            np.save(self.path(f"in.{name}.npy"), array)


def case_files(model: ModelFiles, index: int) -> ModelFiles:
    """Holds one of several sets of inputs for a model."""
    return ModelFiles(f"{model.name}.case{index}", folder=model.folder)


def text_inputs(batch: int, length: int, *, padded: bool = False) -> Arrays:
    """Random BERT inputs. With `padded`, each row ends in masked padding of its own length."""
    random = np.random.default_rng([batch, length])
    kept = random.integers(1, length + 1, (batch, 1)) if padded else np.full((batch, 1), length)
    mask = (np.arange(length) < kept).astype(np.int64)
    return {
        "attention_mask": mask,
        "input_ids": random.integers(1000, 30000, (batch, length)) * mask,
        "token_type_ids": np.zeros((batch, length), np.int64),
    }


def relative_error(actual: NDArray[np.generic], expected: NDArray[np.generic]) -> float:
    """Relative L2 error; infinite if the shapes differ or a value is not finite."""
    if actual.shape != expected.shape:
        return float("inf")
    truth = expected.astype(np.float64)
    error = float(np.linalg.norm(actual.astype(np.float64) - truth) / np.linalg.norm(truth))
    return error if np.isfinite(error) else float("inf")
