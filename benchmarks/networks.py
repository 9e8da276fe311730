"""Builds the benchmark networks in PyTorch, with seeded weights that keep their signal."""

import timm
import torch
import torchvision
from torch import nn

from suite import Arrays, text_inputs

DEFAULT_PIXELS = 224
DEFAULT_TOKENS = 128


class MiniLm(nn.Module):
    """A 6-layer, 384-wide BERT encoder that returns its last hidden state."""

    def __init__(self) -> None:
        # Imported here because it takes seconds, and the vision models do not need it.
        from transformers import BertConfig, BertModel

        super().__init__()
        config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
        config._attn_implementation = "eager"
        self.bert = BertModel(config, add_pooling_layer=False)

    def forward(self, mask: torch.Tensor, ids: torch.Tensor, token_types: torch.Tensor) -> torch.Tensor:
        bias = (1.0 - mask[:, None, None, :].float()) * torch.finfo(torch.float32).min
        hidden = self.bert.embeddings(input_ids=ids, token_type_ids=token_types)
        return self.bert.encoder(hidden, attention_mask=bias).last_hidden_state


def vision_network(architecture: str, pixels: int) -> nn.Module:
    if architecture in torchvision.models.list_models():
        return torchvision.models.get_model(architecture)
    try:
        return timm.create_model(architecture, img_size=pixels)
    except TypeError:  # Only networks with position embeddings take a size.
        return timm.create_model(architecture)


@torch.no_grad()
def randomise(network: nn.Module) -> None:
    """Replaces initial zeros and ones, behind which a dropped bias or a whole dropped block would hide."""
    for name, parameter in network.named_parameters():
        if name.endswith(("layer_scale", "gamma")):
            parameter.uniform_(0.1, 0.5)
        elif name.endswith("bias"):
            parameter.uniform_(-0.05, 0.05)
        elif parameter.ndim == 2 and not parameter.any():
            parameter.normal_(std=0.02)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.affine:
            module.weight.uniform_(0.5, 1.0)
            module.bias.uniform_(0.4, 1.0)
        elif isinstance(module, nn.LayerNorm) and module.elementwise_affine:
            module.weight.uniform_(0.5, 1.0)


@torch.no_grad()
def measure_batch_norms(network: nn.Module, pixels: int) -> None:
    """Gives each batch norm the statistics of its real input."""
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        network(torch.randn(4, 3, pixels, pixels))
    network.eval()


def build(name: str, batch: int) -> tuple[nn.Module, Arrays]:
    """Returns the network in inference mode, and its inputs which it takes in the order of their names."""
    torch.manual_seed(0)
    architecture, _, size = name.partition("@")
    if architecture == "minilm":
        network: nn.Module = MiniLm().eval()
        randomise(network)
        return network, text_inputs(batch, int(size or DEFAULT_TOKENS))
    pixels = int(size or DEFAULT_PIXELS)
    if "." in architecture:  # timm names trained weights with a tag.
        network = timm.create_model(architecture, pretrained=True).eval()
    else:
        network = vision_network(architecture, pixels).eval()
        randomise(network)
        measure_batch_norms(network, pixels)
    return network, {"input": torch.randn(batch, 3, pixels, pixels).numpy()}
