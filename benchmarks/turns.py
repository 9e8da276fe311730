"""One engine's turn on one model: a fresh process that loads it, runs it and reports its figures."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from suite import ModelFiles

Figures = dict[str, float]

SPINDLE_ENGINE = "spindle"
REFERENCE_ENGINE = "onnxruntime"
ENGINES = (SPINDLE_ENGINE, REFERENCE_ENGINE, "openvino", "ncnn")
AVX2_SWITCHES = {SPINDLE_ENGINE: {"SPINDLE_MAX_ISA": "avx2"}, "openvino": {"ONEDNN_MAX_CPU_ISA": "AVX2"}}
# These pin OpenBLAS to a slower kernel than it would choose.
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Settings:
    threads: int
    callers: int
    avx2: bool
    precision: str = "f32"


def execute(command: list[str | Path], variables: dict[str, str]) -> str:
    """Returns the command's output; its errors go to ours."""
    environment = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES} | variables
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def output_name(model: Path) -> str:
    return str(onnx.load(model).graph.output[0].name)


def input_arguments(paths: dict[str, Path]) -> list[str]:
    return [f"--input={name}={path}" for name, path in paths.items()]


def absence(engine: str, files: ModelFiles, settings: Settings) -> str | None:
    """Why the engine cannot take a fair turn, if so."""
    if settings.avx2 and engine not in AVX2_SWITCHES:
        return "it has no switch for AVX2"
    if engine == "ncnn" and settings.precision != "f32":
        return "it is not timed in lower precisions"
    if engine == "ncnn" and settings.callers > 1:
        return "its Python binding serves one caller at a time"
    if engine == "ncnn" and not replace(files, batch=1).path("ncnn.bin").exists():
        return "export_ncnn.py has written no conversion that matches"
    return None


@dataclass(frozen=True)
class Contestant:
    """An engine with a model. `scratch` holds the engine's cached form of it."""

    engine: str
    files: ModelFiles
    settings: Settings
    spindle: Path
    scratch: Path

    def prepare(self) -> NDArray[np.generic]:
        """Fills the cache, and returns the model's output."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        output = self.scratch / "output.npy"
        if self.engine == SPINDLE_ENGINE:
            self.execute([self.spindle, "convert", self.files.onnx, self.prepacked, "--prepack", self.precision])
            self.execute([*self.spindle_command("run"), f"--output={output_name(self.files.onnx)}={output}"])
        else:
            self.execute([*self.peer_command(cached=True), "--callers=1", "--seconds=0", f"--output={output}"])
        return np.load(output)

    def take_turn(self, seconds: float, *, cached: bool) -> Figures:
        if self.engine == SPINDLE_ENGINE:
            command = [*self.spindle_command("bench", cached=cached), "--json"]
        else:
            command = self.peer_command(cached=cached)
        figures = json.loads(self.execute([*command, f"--callers={self.settings.callers}", f"--seconds={seconds}"]))
        return {
            # Among several callers, a median would reward an engine for starving some of them.
            "run_ms": figures["median_ms"] if self.settings.callers == 1 else 1e3 / figures["runs_per_s"],
            "startup_ms": figures["load_ms"] + figures["first_run_ms"] - figures["median_ms"],
            "peak_mb": figures["peak_rss_mb"],
        }

    @property
    def prepacked(self) -> Path:
        return self.scratch / "model.sdfb"

    @property
    def precision(self) -> str:
        """An int8 model says for itself how it is computed."""
        return f"--precision={'bf16' if self.settings.precision == 'bf16' else 'f32'}"

    def spindle_command(self, verb: str, *, cached: bool = False) -> list[str | Path]:
        model = self.prepacked if cached else self.files.onnx
        return [self.spindle, verb, model, self.precision, *input_arguments(self.files.input_paths())]

    def peer_command(self, *, cached: bool) -> list[str | Path]:
        script = Path(__file__).with_name("peer_bench.py")
        places = [f"--folder={self.files.folder}", f"--cache={self.scratch}"]
        options = [f"--batch={self.files.batch}", f"--threads={self.settings.threads}", *["--cached"] * cached]
        return [sys.executable, script, self.engine, self.files.name, *places, *options, self.precision]

    def execute(self, command: list[str | Path]) -> str:
        cap = AVX2_SWITCHES.get(self.engine, {}) if self.settings.avx2 else {}
        return execute(command, {"SPINDLE_THREADS": str(self.settings.threads), **cap})
