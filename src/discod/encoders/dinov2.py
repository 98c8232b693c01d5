"""DINOv2 small (Oquab et al., 2023) at a low resolution, without the seconds that transformers takes to import."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

from discod.arrays import Array
from discod.encoders.int8 import Int8Block, Weights

_LAYERS, _HEADS, _PATCH, _EPSILON = 12, 6, 14, 1e-6
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's
# For each part of a block, by its name in `Int8Block`: its name in the file, and the layer scale that follows it.
_PARTS = {
    "layer_norm1": ("norm1", ""),
    "layer_norm2": ("norm2", ""),
    "self_attn.q_proj": ("attention.attention.query", ""),
    "self_attn.k_proj": ("attention.attention.key", ""),
    "self_attn.v_proj": ("attention.attention.value", ""),
    "self_attn.out_proj": ("attention.output.dense", "layer_scale1"),
    "mlp.fc1": ("mlp.fc1", ""),
    "mlp.fc2": ("mlp.fc2", "layer_scale2"),
}


class Dinov2:
    def __init__(self, file: Path, side: int, device: str, precision: str) -> None:
        tensors = safetensors.torch.load_file(file)
        self.device, self.dtype = device, torch.float32 if precision == "int8" else getattr(torch, precision)
        layers = (partial(_block_weight, tensors, f"encoder.layer.{n}") for n in range(_LAYERS))
        self.blocks: list[Callable[[torch.Tensor], torch.Tensor]] = [
            Int8Block(weights, _HEADS, _EPSILON, "gelu")
            if precision == "int8"
            else _float_block(weights).to(device, self.dtype)
            for weights in layers
        ]
        places = tensors["embeddings.position_embeddings"][0]  # [1 + patches, width], for 518 pixels
        grid = places[1:].T.unflatten(1, (round((len(places) - 1) ** 0.5), -1))[None]
        parts = {
            "class token": tensors["embeddings.cls_token"] + places[:1],
            "places": functional.interpolate(grid, side // _PATCH, mode="bicubic").flatten(2).mT,
            "kernel": tensors["embeddings.patch_embeddings.projection.weight"],
            "offset": tensors["embeddings.patch_embeddings.projection.bias"],
            "scale": tensors["layernorm.weight"],
            "shift": tensors["layernorm.bias"],
        }
        self.parts = {name: tensor.to(device, self.dtype) for name, tensor in parts.items()}

    @torch.inference_mode()
    def embed(self, pictures: np.ndarray) -> Array:
        """Return unit vectors for [pictures, side, side, 3] bytes: the class token, and then the mean patch."""
        parts = self.parts
        pixels = (torch.from_numpy(pictures) / 255 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
        pixels = pixels.permute(0, 3, 1, 2).to(self.device, self.dtype)
        patches = functional.conv2d(pixels, parts["kernel"], parts["offset"], _PATCH).flatten(2).mT + parts["places"]
        tokens = torch.cat([parts["class token"].expand(len(pixels), -1, -1), patches], dim=1)
        for block in self.blocks:
            tokens = block(tokens)  # [pictures, 1 + patches, width]
        tokens = functional.layer_norm(tokens, tokens.shape[-1:], parts["scale"], parts["shift"], _EPSILON).float()
        return functional.normalize(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)).cpu().numpy()


def _block_weight(tensors: dict[str, torch.Tensor], layer: str, name: str) -> torch.Tensor:
    """Return a tensor by its name in `Int8Block`, with any layer scale folded in."""
    part, _, kind = name.rpartition(".")
    own, scale = _PARTS[part]
    tensor = tensors[f"{layer}.{own}.{kind}"]
    if not scale:
        return tensor
    factors = tensors[f"{layer}.{scale}.lambda1"]
    return tensor * (factors[:, None] if kind == "weight" else factors)


def _float_block(weights: Weights) -> nn.Module:
    hidden, width = weights("mlp.fc1.weight").shape
    block = nn.TransformerEncoderLayer(width, _HEADS, hidden, 0, "gelu", _EPSILON, True, True, device="meta")
    names = {"norm1": "layer_norm1", "norm2": "layer_norm2", "linear1": "mlp.fc1", "linear2": "mlp.fc2"}
    state: dict[str, torch.Tensor] = {}
    for kind in ("weight", "bias"):
        state |= {f"{own}.{kind}": weights(f"{name}.{kind}") for own, name in names.items()}
        state[f"self_attn.out_proj.{kind}"] = weights(f"self_attn.out_proj.{kind}")
        state[f"self_attn.in_proj_{kind}"] = torch.cat([weights(f"self_attn.{name}_proj.{kind}") for name in "qkv"])
    block.load_state_dict(state, assign=True)
    return block.eval().requires_grad_(False)
