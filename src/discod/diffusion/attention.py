"""Where a model looks for a concept in a real image: cross-attention along its DDIM inversion."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from discod.diffusion.model import DiffusionModel
from discod.diffusion.text import Condition, Prompt

_MOST_CELLS = 36 * 36  # finer layers attend to texture more than to things


class _Recorder:
    """An attention processor that adds a layer's maps to a running sum, and leaves the work to the usual one."""

    def __init__(self, usual: Any, tokens: Sequence[slice], maps: torch.Tensor) -> None:
        self.usual, self.tokens, self.maps = usual, tokens, maps

    def __call__(
        self, attn: Any, hidden_states: torch.Tensor, encoder_hidden_states: torch.Tensor, attention_mask: None = None
    ) -> torch.Tensor:
        cells, (height, width) = hidden_states.shape[1], self.maps.shape[1:]
        if cells <= _MOST_CELLS:
            queries = attn.head_to_batch_dim(attn.to_q(hidden_states)).float()
            keys = attn.head_to_batch_dim(attn.to_k(encoder_hidden_states)).float()
            attention = attn.get_attention_scores(queries, keys).mean(0)  # [cells, 77]
            paid = torch.stack([attention[:, own].sum(-1) for own in self.tokens])
            shrink = round((height * width / cells) ** 0.5)
            grid = paid.view(1, -1, height // shrink, width // shrink)
            self.maps += functional.interpolate(grid, (height, width), mode="bilinear")[0]
        return self.usual(attn, hidden_states, encoder_hidden_states, attention_mask)


@contextmanager
def _recording(unet: Any, tokens: Sequence[slice], maps: torch.Tensor) -> Iterator[None]:
    usual = unet.attn_processors
    unet.set_attn_processor(
        {name: _Recorder(own, tokens, maps) if ".attn2." in name else own for name, own in usual.items()}
    )
    try:
        yield
    finally:
        unet.set_attn_processor(usual)


@torch.no_grad()
def invert(model: DiffusionModel, latents: torch.Tensor, condition: Condition, steps: int) -> torch.Tensor:
    """DDIM inversion: the noise from which the model, without guidance, draws these latents."""
    from diffusers import DDIMInverseScheduler

    scheduler = DDIMInverseScheduler.from_config(model.schedule.config, clip_sample=False, timestep_spacing="trailing")
    scheduler.set_timesteps(steps, device=model.device)
    for time in scheduler.timesteps:
        latents = scheduler.step(model.predict(latents, time, condition), time, latents).prev_sample
    return latents


@torch.no_grad()
def attention_maps(model: DiffusionModel, picture: Image.Image, prompt: Prompt, steps: int) -> np.ndarray:
    """For each concept of the prompt, a map the size of the fitted `picture` with a mean of 1."""
    latents = model.to_latents([picture])
    tokens = [slice(start, start + len(vectors)) for start, vectors in model.text.spans(prompt)]
    maps = latents.new_zeros(len(tokens), *latents.shape[2:])
    with _recording(model.unet, tokens, maps):
        invert(model, latents, model.text.encode([prompt]), steps)
    maps = functional.interpolate(maps[None], (picture.height, picture.width), mode="bilinear")[0]
    return (maps / maps.mean((1, 2), keepdim=True)).cpu().numpy()


def overlay(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """The picture in grey under an orange glow. A flat map gives no glow: full strength needs twice the least."""
    strength = (heat - heat.min()) / max(np.ptp(heat), heat.min())
    dimmed = picture.convert("L").point(lambda value: 20 + value // 2).convert("RGB")
    glow = Image.new("RGB", picture.size, (255, 150, 20))
    return Image.composite(glow, dimmed, Image.fromarray((strength * 190).astype(np.uint8)))
