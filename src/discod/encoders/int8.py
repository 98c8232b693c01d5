"""An 8-bit transformer block for x86 CPUs, on oneDNN's integer matrix product.

The ready-made int8 paths of ONNX Runtime, OpenVINO and torch were slower on SigLIP, and further from float32.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Weights = Callable[[str], torch.Tensor]  # a layer's float32 tensors, by their names in transformers


def _weight_steps() -> int:
    """Without VNNI the CPU adds pairs of 8-bit products in 16 bits, which full-range weights would overflow."""
    return 127 if torch.cpu._is_vnni_supported() else 63


class Int8Linear:
    """Weights are scaled for each output, inputs for each token.

    One scale for the whole input, as the stock dynamic quantisers use, lets a few huge tokens flatten the rest,
    and makes an image's embedding depend on the others in its batch.
    """

    def __init__(self, weights: Weights, *names: str) -> None:
        weight = torch.cat([weights(f"{name}.weight") for name in names])  # [out, in]
        self.scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12) / _weight_steps()
        steps = weight.div_(self.scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)
        self.zero_points = torch.zeros(len(steps), dtype=torch.long)
        bias = torch.cat([weights(f"{name}.bias") for name in names])
        self.offsets = torch.stack([steps.sum(1) * self.scales, bias])  # [2, out]

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        """[tokens, in] to [tokens, out]. Overwrites its input: copies this size cost a tenth of the time."""
        low = tokens.amin(1, keepdim=True)
        step = (tokens.amax(1, keepdim=True) - low).clamp_min(1e-12) / 255
        levels = tokens.sub_(low - step / 2).mul_(1 / step).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zero_points, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return product.mul_(step).addmm_(torch.cat([low, torch.ones_like(low)], dim=1), self.offsets)


class Int8Projection(nn.Module):
    """Stands in for a frozen linear layer that passes gradients back to its input. Both products are in 8 bits."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        back = {"back.weight": layer.weight.T, "back.bias": torch.zeros(layer.in_features)}
        self.there = Int8Linear(dict(layer.named_parameters("there")).__getitem__, "there")
        self.back = Int8Linear(back.__getitem__, "back")

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return _Product.apply(tokens.flatten(0, -2), self).unflatten(0, tokens.shape[:-1])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tokens: torch.Tensor, layer: Int8Projection) -> torch.Tensor:
        context.back = layer.back
        return layer.there(tokens.clone())

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.back(gradients[0].clone(memory_format=torch.contiguous_format)), None


def layer_norm(weights: Weights, name: str, epsilon: float) -> Callable[[torch.Tensor], torch.Tensor]:
    scale, bias = (weights(f"{name}.{part}").clone() for part in ("weight", "bias"))
    return lambda tokens: functional.layer_norm(tokens, scale.shape, scale, bias, epsilon)


class Int8Block(nn.Module):
    """Stands in for a layer of CLIP or SigLIP in which every token attends to every other."""

    def __init__(self, weights: Weights, heads: int, epsilon: float, activation: str) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = (layer_norm(weights, f"layer_norm{n}", epsilon) for n in (1, 2))
        self.query_key_value = Int8Linear(weights, *(f"self_attn.{name}_proj" for name in "qkv"))
        self.merge = Int8Linear(weights, "self_attn.out_proj")
        self.widen, self.narrow = Int8Linear(weights, "mlp.fc1"), Int8Linear(weights, "mlp.fc2")
        # The exact GELU has a faster kernel than its tanh form, and differs by far less than one 8-bit step.
        self.activation = _quick_gelu if activation == "quick_gelu" else torch.ops.aten.gelu_

    def forward(self, hidden: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        batch, length, width = hidden.shape
        tokens = hidden.reshape(-1, width)
        projected = self.query_key_value(self.attention_norm(tokens)).view(batch, length, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each [batch, heads, length, head width]
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(-1, width)
        tokens = self.merge(attended).add_(tokens)
        tokens = self.narrow(self.activation(self.widen(self.mlp_norm(tokens)))).add_(tokens)
        return tokens.view(batch, length, width)


def _quick_gelu(tokens: torch.Tensor) -> torch.Tensor:
    return tokens * torch.sigmoid(1.702 * tokens)
