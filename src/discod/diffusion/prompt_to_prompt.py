"""Prompt-to-Prompt (Hertz et al., 2023): draw a second prompt with the attention of the first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn import functional

from discod.diffusion.attention import MAX_CELLS, attention_of, on_grid, processed_by
from discod.diffusion.inversion import Trajectory
from discod.diffusion.model import DiffusionModel
from discod.diffusion.sampling import composed
from discod.diffusion.text import Condition
from discod.errors import DiscodError

_BLEND_FROM = 0.2  # the share of the steps after which a local edit is masked; earlier maps are too vague
_MASK_LEVEL = 0.3  # the mask's threshold, between a map's minimum (0) and its maximum (1)


@dataclass(frozen=True)
class PromptChange:
    """What an edit changes, as tensors."""

    condition: Condition  # the source prompt, then the target
    shares: torch.Tensor  # see `token_map`
    weights: torch.Tensor  # [77], for the target's tokens
    local: Sequence[list[int]]  # each prompt's tokens whose attention masks the edit; empty for the whole picture
    cross_share: float
    self_share: float


@dataclass
class _AttentionControl:
    """The state that the attention layers read. Their batch is two empty prompts, the source and the target."""

    change: PromptChange
    strength: float
    maps: torch.Tensor  # [2, height, width], summed over layers and steps
    share_done: float = field(default=0, init=False)

    def processor(self, usual: Any) -> Callable[..., torch.Tensor]:
        def process(
            attn: Any, hidden_states: torch.Tensor, encoder_hidden_states: Any = None, attention_mask: None = None
        ) -> torch.Tensor:
            is_coarse = hidden_states.shape[1] <= MAX_CELLS
            if encoder_hidden_states is not None:
                mixed = self._cross(attn, hidden_states, encoder_hidden_states, is_coarse)
            elif is_coarse and self.share_done < self.change.self_share:
                attention = attention_of(attn, hidden_states, hidden_states)[[0, 1, 2, 2]]
                mixed = attention @ _values(attn, hidden_states)
            else:
                return usual(attn, hidden_states, None, attention_mask)
            return attn.to_out[0](attn.batch_to_head_dim(mixed.flatten(0, 1).to(hidden_states.dtype)))

        return process

    def _cross(self, attn: Any, cells: torch.Tensor, context: torch.Tensor, is_coarse: bool) -> torch.Tensor:
        change, values = self.change, _values(attn, context)
        attention = attention_of(attn, cells, context)  # [4, heads, cells, 77]
        if self.share_done < change.cross_share:
            attention[3] = torch.where(change.shares.any(0), attention[2] @ change.shares, attention[3])
        if change.local and is_coarse:
            maps = [attention[2 + row].mean(0)[:, tokens].sum(-1) for row, tokens in enumerate(change.local)]
            self.maps += on_grid(torch.stack(maps), self.maps.shape[1:])
        attention[3] *= change.weights
        mixed = attention @ values
        if self.strength != 1:
            unchanged = attention_of(attn, cells[3:], context[2:3])[0] @ values[2]
            mixed[3] = unchanged.lerp(mixed[3], self.strength)
        return mixed

    def mask(self) -> torch.Tensor:
        maps = functional.max_pool2d(self.maps, 3, 1, 1)
        low, high = self.maps.amin((1, 2), keepdim=True), maps.amax((1, 2), keepdim=True)
        return (maps > low.lerp(high, _MASK_LEVEL)).any(0).float()


def _values(attn: Any, context: torch.Tensor) -> torch.Tensor:
    return attn.head_to_batch_dim(attn.to_v(context)).unflatten(0, (len(context), -1)).float()


@torch.no_grad()
def draw_edit(
    model: DiffusionModel, trajectory: Trajectory, change: PromptChange, strength: float, guidance: float
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The latents of the source and of its edit, and for a local edit its mask. Strength 0 repeats the source."""
    latents = trajectory.start.repeat(2, 1, 1, 1)
    control = _AttentionControl(change, strength, latents.new_zeros(2, *latents.shape[2:]))
    prompts = change.condition
    if (pooled := prompts.pooled) is not None:
        pooled = torch.stack([pooled[0], pooled[0].lerp(pooled[1], strength)])
    with processed_by(model.unet, lambda _, usual: control.processor(usual)):
        for index, time in enumerate(trajectory.times):
            control.share_done, empty = index / len(trajectory.times), trajectory.empty(index)[[0, 0]]
            all_pooled = None if pooled is None or empty.pooled is None else torch.cat([empty.pooled, pooled])
            condition = Condition(torch.cat([empty.context, prompts.context]), all_pooled)
            predictions = model.predict(trajectory.scaled(index, latents).repeat(2, 1, 1, 1), time, condition)
            latents = trajectory.step(index, latents, composed(predictions.unflatten(0, (2, 2)), guidance))
            if change.local and control.share_done >= _BLEND_FROM:
                latents[1] = latents[0].lerp(latents[1], control.mask())
    if not latents.isfinite().all():
        raise DiscodError("The diffusion model gave NaN; try a lower strength or the precision float32.")
    return latents, control.mask() if change.local else None
