"""Fitting a diffusion model on a small GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from discod.errors import DiscodError

CELLS_PER_PASS = 5 * 64 * 64  # five pictures of 512 pixels; larger batches are split, to bound memory
_MAX_FOR_WEIGHTS = 0.55  # of a card's memory; training needs the rest
_TILE = 512  # pixels


def gigabytes_of(device: torch.device) -> float | None:
    """Return what a GPU may use, or None for the CPU. Apple's has a share of the machine's memory."""
    if device.type == "mps":
        return torch.mps.recommended_max_memory() / 2**30
    return torch.cuda.get_device_properties(device).total_memory / 2**30 if device.type == "cuda" else None


def precision_on(device: torch.device, wanted: str) -> str:
    """Return the UNet's precision."""
    if wanted not in ("auto", "float32", "bfloat16", "float16"):
        raise DiscodError(f"Diffusion runs in float32, bfloat16 or float16, not {wanted!r}.")
    if wanted != "auto":
        return wanted
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "bfloat16"
    return "float32" if device.type == "cpu" else "float16"


def is_tight(pipeline: Any, device: torch.device) -> bool:
    modules = (part for part in pipeline.components.values() if isinstance(part, torch.nn.Module))
    weights = sum(tensor.nbytes for module in modules for tensor in module.parameters()) / 2**30
    return (available := gigabytes_of(device)) is not None and weights > _MAX_FOR_WEIGHTS * available


def tile(vae: Any, scale: int) -> None:
    """The autoencoder's own tiles are as large as the model's pictures, and would save nothing."""
    side = min(_TILE, vae.tile_sample_min_size)
    vae.tile_sample_min_size, vae.tile_latent_min_size = side, side // scale
    vae.enable_tiling()


@contextmanager
def borrowed(module: Any, device: torch.device) -> Iterator[None]:
    """Put a module on the device while it is used."""
    home = module.device
    module.to(device)
    try:
        yield
    finally:
        module.to(home)


def upcast_attention(unet: Any) -> None:
    """Run the attention layers of a float16 UNet in float32, as SD 2's scores overflow in float16."""

    def widened(value: Any) -> Any:
        return value.float() if isinstance(value, torch.Tensor) else value

    def before(_layer: Any, inputs: tuple[Any, ...], named: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return tuple(map(widened, inputs)), {name: widened(value) for name, value in named.items()}

    for name, layer in unet.named_modules():
        if name.endswith((".attn1", ".attn2")):
            layer.float().register_forward_pre_hook(before, with_kwargs=True)
            layer.register_forward_hook(lambda _layer, _inputs, output: output.half())
