"""Fetches trained models from Hugging Face and writes them as ONNX files with free axes, each with several inputs."""

import argparse
import shutil
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_image
from torch import Tensor, nn

import networks
from suite import GENERATOR, TRAINED_DIR, TRAINED_RESNET, Arrays, ModelFiles, case_files, text_inputs

OPSET = 18
TEXT_AXES = {0: "batch", 1: "tokens"}
PROMPT = "The spindle turned all through the night, and by the morning the thread had"


@dataclass(frozen=True)
class Export:
    """`forward` takes the network and the inputs of a case, in their order. The first case is the one traced."""

    network: nn.Module
    forward: Callable[..., Any]
    cases: list[Arrays]
    axes: dict[str, dict[int, str]]
    outputs: list[str]
    dynamo: bool


class Wrapper(nn.Module):
    def __init__(self, export: Export) -> None:
        super().__init__()
        self.network, self.call = export.network, export.forward

    def forward(self, *inputs: Tensor) -> Any:  # noqa: ANN401
        return self.call(self.network, *inputs)


def texts(names: list[str], shapes: list[tuple[int, int]]) -> list[Arrays]:
    cases = [text_inputs(batch, length, padded=batch > 1) for batch, length in shapes]
    return [{name: case[name] for name in names} for case in cases]


def photographs(batch: int, height: int, width: int) -> np.ndarray:
    """scikit-learn's two sample photographs in turn, with values from 0 to 1."""
    images = [load_sample_image(("china.jpg", "flower.jpg")[i % 2]) for i in range(batch)]
    pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
    return nn.functional.interpolate(pixels, (height, width), mode="bilinear").contiguous().numpy()


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def cross_encoder() -> Export:
    names = ["input_ids", "attention_mask", "token_type_ids"]
    return Export(
        transformers.AutoModelForSequenceClassification.from_pretrained("cross-encoder/ms-marco-MiniLM-L6-v2"),
        lambda net, ids, mask, types: net(input_ids=ids, attention_mask=mask, token_type_ids=types).logits,
        texts(names, [(8, 96), (1, 24), (1, 400)]),
        dict.fromkeys(names, TEXT_AXES),
        ["logits"],
        dynamo=False,
    )


def mpnet() -> Export:
    names = ["input_ids", "attention_mask"]
    return Export(
        transformers.AutoModel.from_pretrained("sentence-transformers/all-mpnet-base-v2"),
        lambda net, ids, mask: net(input_ids=ids, attention_mask=mask).last_hidden_state,
        texts(names, [(4, 50), (1, 12), (1, 200)]),
        dict.fromkeys(names, TEXT_AXES),
        ["hidden"],
        dynamo=True,
    )


def t5() -> Export:
    names = ["input_ids", "attention_mask"]
    cases = [
        case | {"decoder_ids": text_inputs(len(case["input_ids"]), written)["input_ids"]}
        for case, written in zip(texts(names, [(3, 40), (1, 16), (1, 250)]), (9, 1, 60), strict=True)
    ]
    return Export(
        transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small"),
        lambda net, ids, mask, written: net(ids, mask, decoder_input_ids=written, use_cache=False).logits,
        cases,
        dict.fromkeys(names, TEXT_AXES) | {"decoder_ids": {0: "batch", 1: "written"}},
        ["logits"],
        dynamo=False,
    )


def gpt2_step(net: nn.Module, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    logits = net(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1).logits
    return (logits, *(part for layer in cache.layers for part in (layer.keys, layer.values)))


def distilgpt2() -> Export:
    name = "distilbert/distilgpt2"
    net = transformers.AutoModelForCausalLM.from_pretrained(name)
    prompt = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="np")["input_ids"]
    caches = [f"{layer}.{part}" for layer in range(net.config.n_layer) for part in ("key", "value")]
    heads = net.config.n_head
    return Export(
        net,
        gpt2_step,
        [
            {"input_ids": ids}
            | {f"past.{cache}": noise(1, heads, past, net.config.n_embd // heads) for cache in caches}
            for ids, past in ((prompt[:, :5], 20), (prompt, 0), (prompt[:, :1], 500))
        ],
        {"input_ids": {1: "tokens"}} | {f"past.{cache}": {2: "past"} for cache in caches},
        ["logits", *(f"present.{cache}" for cache in caches)],
        dynamo=True,
    )


def vit() -> Export:
    return Export(
        transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224"),
        lambda net, pixels: net(pixel_values=pixels).logits,
        [{"pixels": photographs(batch, 224, 224) * 2 - 1} for batch in (2, 1)],
        {"pixels": {0: "batch"}},
        ["logits"],
        dynamo=True,
    )


def detr() -> Export:
    return Export(
        transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        lambda net, pixels: net(pixel_values=pixels).to_tuple()[:2],
        [{"pixels": photographs(1, *size) * 4 - 2} for size in ((320, 480), (213, 301), (600, 800))],
        {"pixels": {2: "height", 3: "width"}},
        ["logits", "boxes"],
        dynamo=False,
    )


def whisper() -> Export:
    return Export(
        transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny"),
        lambda net, features, written: net(features, decoder_input_ids=written, use_cache=False).logits,
        [{"features": noise(1, 80, 3000), "decoder_ids": text_inputs(1, n)["input_ids"]} for n in (4, 100)],
        {"features": {}, "decoder_ids": {1: "written"}},
        ["logits"],
        dynamo=True,
    )


def wav2vec2() -> Export:
    return Export(
        transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h"),
        lambda net, sound: net(sound).logits,
        [{"sound": noise(1, samples)} for samples in (16000, 5000, 80000)],
        {"sound": {0: "batch", 1: "samples"}},
        ["logits"],
        dynamo=False,
    )


def faster_rcnn() -> Export:
    """torchvision's own weights are not on Hugging Face, so only the backbone is trained and the heads are seeded."""
    torch.manual_seed(0)
    detection = torchvision.models.detection
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet18", weights=None)
    trained, _ = networks.build(TRAINED_RESNET, 1)
    backbone.body.load_state_dict({name: trained.state_dict()[name] for name in backbone.body.state_dict()})
    net = detection.FasterRCNN(backbone, num_classes=11, min_size=320, max_size=640, rpn_post_nms_top_n_test=150)
    for head in (net.rpn.head.cls_logits, net.roi_heads.box_predictor.cls_score):
        nn.init.normal_(head.weight, std=0.1)  # Spreads the scores, so that rounding does not reorder them.
    return Export(
        net,
        lambda net, image: tuple(net([image])[0].values()),
        [{"image": photographs(1, *size)[0]} for size in ((300, 450), (420, 380), (210, 600))],
        {"image": {1: "height", 2: "width"}},
        ["boxes", "labels", "scores"],
        dynamo=False,
    )


def write(export: Export, path: Path) -> list[Arrays]:
    example = export.cases[0]
    if export.dynamo:
        axes = [dict.fromkeys(export.axes[name], torch.export.Dim.DYNAMIC) for name in example]
        free: dict[str, object] = {"dynamic_shapes": (tuple(axes),)}
    else:
        free = {"dynamic_axes": export.axes}
    torch.onnx.export(
        Wrapper(export).eval(),
        tuple(torch.from_numpy(array).clone() for array in example.values()),
        path,
        input_names=list(example),
        output_names=export.outputs,
        opset_version=OPSET,
        dynamo=export.dynamo,
        **free,
    )
    return export.cases


def fetch_piper(path: Path) -> list[Arrays]:
    """The first and last of its scales set the noise."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", voice), path)
    return [
        {
            "input": np.random.default_rng(length).integers(14, 40, (1, length)) * (np.arange(length) % 2),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }
        for length in (61, 15, 201)
    ]


EXPORTS = {
    "ms-marco-MiniLM-L6-v2": cross_encoder,
    "all-mpnet-base-v2": mpnet,
    "t5-small": t5,
    GENERATOR: distilgpt2,
    "vit-base-patch16-224": vit,
    "detr-resnet-50": detr,
    "whisper-tiny": whisper,
    "wav2vec2-base-960h": wav2vec2,
    "faster-rcnn": faster_rcnn,
}
PIPER = "piper-ljspeech"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*EXPORTS, PIPER])
    parser.add_argument("--folder", type=Path, default=TRAINED_DIR)
    args = parser.parse_args()

    warnings.simplefilter("ignore")  # Tracing warns of every branch on a shape.
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.models:
        files = ModelFiles(name, folder=args.folder)
        if case_files(files, 0).input_paths():
            continue
        with torch.no_grad():
            cases = fetch_piper(files.onnx) if name == PIPER else write(EXPORTS[name](), files.onnx)
        for index, inputs in enumerate(cases):
            case_files(files, index).save_inputs(inputs)
        print(files.onnx, flush=True)


if __name__ == "__main__":
    main()
