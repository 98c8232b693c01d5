"""Where a model looks for a concept in a real image: cross-attention along its DDIM inversion."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from discod.diffusion.inversion import invert
from discod.diffusion.model import DiffusionModel
from discod.diffusion.text import Prompt

MAX_CELLS = 36 * 36  # finer layers attend to texture more than to things


def attention_of(attn: Any, cells: torch.Tensor, context: torch.Tensor) -> torch.Tensor:
    """[pictures, heads, cells, tokens], in float32."""
    queries, keys = attn.head_to_batch_dim(attn.to_q(cells)), attn.head_to_batch_dim(attn.to_k(context))
    # Not `attn.get_attention_scores`, which adds to an empty buffer: on MPS that gives NaN (pytorch issue 187521).
    scores = queries.float() @ keys.float().transpose(1, 2) * attn.scale
    return scores.softmax(-1).unflatten(0, (len(cells), -1))


def on_grid(maps: torch.Tensor, size: Sequence[int]) -> torch.Tensor:
    """A layer's [maps, cells] as [maps, height, width] of the latents."""
    height, width = size
    shrink = round((height * width / maps.shape[1]) ** 0.5)
    grid = maps.view(1, -1, height // shrink, width // shrink)
    return functional.interpolate(grid, (height, width), mode="bilinear")[0]


@contextmanager
def processed_by(unet: Any, make: Callable[[str, Any], Any]) -> Iterator[None]:
    """Give each attention layer the processor that `make` builds from its name and its usual one."""
    usual = unet.attn_processors
    unet.set_attn_processor({name: make(name, processor) for name, processor in usual.items()})
    try:
        yield
    finally:
        unet.set_attn_processor(usual)


@torch.no_grad()
def attention_maps(model: DiffusionModel, picture: Image.Image, prompt: Prompt, steps: int) -> np.ndarray:
    """For each concept of the prompt, a map the size of the fitted `picture` with a mean of 1."""
    latents = model.to_latents([picture])
    tokens = [slice(start, start + len(vectors)) for start, vectors in model.text.spans(prompt)]
    maps = latents.new_zeros(len(tokens), *latents.shape[2:])

    def recording(name: str, usual: Any) -> Any:
        def process(attn: Any, cells: torch.Tensor, encoder_hidden_states: Any, attention_mask: None = None) -> Any:
            if cells.shape[1] <= MAX_CELLS:
                attention = attention_of(attn, cells, encoder_hidden_states).mean((0, 1))  # [cells, 77]
                maps.add_(on_grid(torch.stack([attention[:, span].sum(-1) for span in tokens]), maps.shape[1:]))
            return usual(attn, cells, encoder_hidden_states, attention_mask)

        return process if ".attn2." in name else usual

    with processed_by(model.unet, recording):
        invert(model, latents, model.text.encode([prompt]), steps, rounds=0)
    maps = functional.interpolate(maps[None], (picture.height, picture.width), mode="bilinear")[0]
    return (maps / maps.mean((1, 2), keepdim=True)).cpu().numpy()
