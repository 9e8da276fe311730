"""The peer engines behind one interface, each set up for its best latency.

An engine's library is imported when its class is made, so that a process holds only the engine that it times.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suite import Arrays, ModelFiles

Run = Callable[[], NDArray[np.generic]]
Call = Callable[[Arrays], NDArray[np.generic]]


class Peer(ABC):
    """`cache` is a folder for the engine's own cached or pre-optimised form of the model."""

    module: str
    precision = "f32"

    def __init__(self, files: ModelFiles, threads: int, callers: int, cache: Path) -> None:
        self.files, self.threads, self.callers, self.cache = files, threads, callers, cache
        self.library: Any = import_module(self.module)

    @property
    def threads_per_caller(self) -> int:
        return max(1, self.threads // self.callers)

    @abstractmethod
    def load(self, *, cached: bool) -> None:
        """Gets the model ready to run. The first cached load fills the cache."""

    @abstractmethod
    def bind(self, inputs: Arrays) -> Run:
        """Returns one caller's function, which runs the model and gives its first output."""


class OnnxRuntime(Peer):
    module = "onnxruntime"

    def load(self, *, cached: bool) -> None:
        options = self.library.SessionOptions()
        options.intra_op_num_threads = self.threads_per_caller
        options.log_severity_level = 3
        path, optimised = self.files.onnx, self.cache / "optimised.onnx"
        if cached and optimised.exists():
            path = optimised
            options.graph_optimization_level = self.library.GraphOptimizationLevel.ORT_DISABLE_ALL
        elif cached:
            # With the weights outside the file, they are mapped and already packed.
            options.optimized_model_filepath = str(optimised)
            options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
            options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
        self.session = self.library.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def bind(self, inputs: Arrays) -> Run:
        return partial(self.caller(), inputs)

    def caller(self) -> Call:
        return lambda inputs: self.session.run(None, inputs)[0]


class OpenVino(Peer):
    module = "openvino"

    def __init__(self, files: ModelFiles, threads: int, callers: int, cache: Path) -> None:
        super().__init__(files, threads, callers, cache)
        self.core = self.library.Core()
        self.core.get_versions("CPU")  # Loads the plug-in, which is no part of a model's start-up.

    def load(self, *, cached: bool) -> None:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": self.precision,
            "INFERENCE_NUM_THREADS": self.threads,
            "NUM_STREAMS": str(self.callers),
            "CACHE_DIR": str(self.cache) if cached else "",
        }
        self.model = self.core.compile_model(self.files.onnx, "CPU", settings)

    def bind(self, inputs: Arrays) -> Run:
        request = self.model.create_infer_request()
        for name, array in inputs.items():
            request.set_tensor(name, self.library.Tensor(array, shared_memory=True))
        return lambda: request.infer(share_outputs=True)[0]

    def caller(self) -> Call:
        """Like bind(), for inputs that change with every call."""
        request = self.model.create_infer_request()
        return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def with_float_mask(inputs: Arrays) -> Arrays:
    """ncnn cannot cast integers to floats, so its text models take the mask as floats."""
    return {name: array.astype(np.float32) if name == "attention_mask" else array for name, array in inputs.items()}


class Ncnn(Peer):
    """Its values have no batch axis, so a batch runs sample by sample. Its own files are its only form."""

    module = "ncnn"

    def load(self, *, cached: bool) -> None:  # noqa: ARG002
        self.net = self.library.Net()
        options = self.net.opt
        options.num_threads = self.threads_per_caller
        for lowering in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "vulkan_compute"):
            setattr(options, f"use_{lowering}", False)
        single = replace(self.files, batch=1)
        if self.net.load_param(str(single.path("ncnn.param"))) or self.net.load_model(str(single.path("ncnn.bin"))):
            raise RuntimeError(f"ncnn cannot load {single.stem}")

    def bind(self, inputs: Arrays) -> Run:
        arrays = [array for _, array in sorted(with_float_mask(inputs).items())]
        narrowed = [array.astype(np.int32) if array.dtype == np.int64 else array for array in arrays]
        samples = [[self.library.Mat(array[row]).clone() for array in narrowed] for row in range(len(arrays[0]))]
        return lambda: np.stack([self.run_sample(sample) for sample in samples])

    def run_sample(self, sample: list[Any]) -> NDArray[np.generic]:
        with self.net.create_extractor() as extractor:
            for index, value in enumerate(sample):
                extractor.input(f"in{index}", value)
            status, output = extractor.extract("out0")
            if status:
                raise RuntimeError(f"ncnn failed with status {status}")
            return np.array(output)


PEERS: dict[str, type[Peer]] = {"onnxruntime": OnnxRuntime, "openvino": OpenVino, "ncnn": Ncnn}
