"""Trains a small CNN on handwritten digits, and writes digits.onnx, sample.npy and the data beside this script.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
Repository, CC BY 4.0), as shipped with scikit-learn. Run it in the environment of benchmarks/environment.yml.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 20


def network() -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(32 * 4 * 4, 10)),
    )


def train(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(model.parameters())
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimiser.step()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    np.save(HERE / "images.npy", digits.images[order, None].astype(np.uint8))
    np.save(HERE / "labels.npy", digits.target[order].astype(np.uint8))
    images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(digits.target)
    model = network()
    train(model, images[:-HELD_OUT], labels[:-HELD_OUT])

    classifier = nn.Sequential(model, nn.Softmax(dim=1)).eval()
    right = classifier(images[-HELD_OUT:]).argmax(dim=1) == labels[-HELD_OUT:]
    print(f"{right.sum()} of {HELD_OUT} held-out digits are right; the sample is a {labels[-HELD_OUT]}")
    sample = images[-HELD_OUT].unsqueeze(0)
    np.save(HERE / "sample.npy", sample.numpy())
    torch.onnx.export(
        classifier,
        (sample,),
        HERE / "digits.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
