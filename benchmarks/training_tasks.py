"""Classifiers with a batch to train on, in PyTorch and as the files that spindle_training reads."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision.ops import StochasticDepth

import networks
from suite import SPINDLE

PROGRAM = SPINDLE.with_name("spindle_training")
CLASSES = 10


@dataclass
class Task:
    network: nn.Module
    inputs: dict[str, torch.Tensor]
    labels: torch.Tensor

    def loss(self) -> torch.Tensor:
        return nn.functional.cross_entropy(self.network(*self.inputs.values()), self.labels)

    def write(self, folder: Path, *, training: bool = False) -> None:
        """Without folding, batch norms stay layers and parameters keep their names and shapes."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in {**self.inputs, "labels": self.labels}.items():
            np.save(folder / f"{name}.npy", array.numpy())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(
                self.network,
                tuple(self.inputs.values()),
                folder / "model.onnx",
                input_names=list(self.inputs),
                dynamic_axes={name: {0: "batch"} for name in self.inputs},
                training=torch.onnx.TrainingMode.TRAINING if training else torch.onnx.TrainingMode.EVAL,
                do_constant_folding=False,
                opset_version=17,
                dynamo=False,
            )


def stop_dropping(network: nn.Module) -> None:
    """The draws of dropout and stochastic depth would differ between engines."""
    for module in network.modules():
        if isinstance(module, nn.Dropout | StochasticDepth):
            module.p = 0.0


class TextClassifier(nn.Module):
    """A linear layer on the mean of a BERT's tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = networks.MiniLm()
        networks.randomise(self.encoder)
        stop_dropping(self.encoder)
        self.head = nn.Linear(384, CLASSES)

    def forward(self, mask: torch.Tensor, ids: torch.Tensor, token_types: torch.Tensor) -> torch.Tensor:
        return self.head(self.encoder(mask, ids, token_types).mean(dim=1))


class SequenceClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 256, num_layers=2, batch_first=True)
        self.head = nn.Linear(256, CLASSES)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x)[0][:, -1])


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, CLASSES))


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, CLASSES)),
    )


def build(name: str, batch: int) -> Task:
    """`name` is mlp, lenet, lstm, minilm or a torchvision model; NAME@SIZE sets pixels, steps or tokens."""
    torch.manual_seed(0)
    architecture, _, size = name.partition("@")
    labels = torch.randint(CLASSES, (batch,))
    if architecture == "mlp":
        return Task(mlp(), {"x": torch.randn(batch, 784)}, labels)
    if architecture == "lenet":
        return Task(lenet(), {"x": torch.randn(batch, 1, 28, 28)}, labels)
    if architecture == "lstm":
        return Task(SequenceClassifier(), {"x": torch.randn(batch, int(size or 50), 64)}, labels)
    if architecture == "minilm":
        ids = torch.randint(1000, 30000, (batch, int(size or 128)))
        mask = torch.ones_like(ids)
        mask[0, ids.shape[1] // 2 :] = 0
        return Task(TextClassifier(), {"mask": mask, "ids": ids, "types": ids % 2}, labels)

    pixels = int(size or networks.DEFAULT_PIXELS)
    network = networks.vision_network(architecture, pixels)
    networks.randomise(network)
    stop_dropping(network)
    return Task(network, {"x": torch.randn(batch, 3, pixels, pixels)}, labels)
