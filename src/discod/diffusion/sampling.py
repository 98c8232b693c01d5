"""Drawing latents from prompts."""

import copy
import inspect
from collections.abc import Callable, Sequence

import torch

from discod.diffusion.model import DiffusionModel
from discod.diffusion.text import Condition, Prompt
from discod.errors import DiscodError


def composed(predictions: torch.Tensor, weight: float) -> torch.Tensor:
    """e0 + sum(w * (e_k - e0)) over [1 + prompts, ...]. With one prompt, it is classifier-free guidance."""
    return predictions[0] + weight * (predictions[1:] - predictions[0]).sum(0)


@torch.no_grad()
def sample(
    model: DiffusionModel,
    prompts: Sequence[Prompt],
    seeds: Sequence[int],
    steps: int | None = None,
    guidance: float | None = None,
    on_drawn: Callable[[int], None] = lambda count: None,
) -> torch.Tensor:
    """One latent for each seed, as the stock pipeline draws it from that seed. Several prompts are composed."""
    condition = model.text.encode_with_empty(prompts)
    weight = (model.guidance if guidance is None else guidance) / len(prompts)
    size = max(1, model.pass_size // (1 + len(prompts)))
    batches = []
    for start in range(0, len(seeds), size):
        batch_seeds = seeds[start : start + size]
        batches.append(_denoise(model, condition, batch_seeds, steps or model.steps, weight))
        on_drawn(start + len(batch_seeds))
    drawn = torch.cat(batches)
    if not drawn.isfinite().all():
        raise DiscodError("The diffusion model gave NaN; try the precision float32.")
    return drawn


def _denoise(
    model: DiffusionModel, condition: Condition, seeds: Sequence[int], steps: int, weight: float
) -> torch.Tensor:
    scheduler = copy.deepcopy(model.pipeline.scheduler)  # schedulers keep state between steps
    scheduler.set_timesteps(steps, device=model.device)
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    noise = torch.cat([torch.randn(1, *model.latent_shape, generator=generator) for generator in generators])
    latents = noise.to(model.device) * scheduler.init_noise_sigma
    extra = {"generator": generators} if "generator" in inspect.signature(scheduler.step).parameters else {}
    rows = len(condition.context)
    repeated = condition[[row for row in range(rows) for _ in seeds]]
    for time in scheduler.timesteps:
        predictions = model.predict(scheduler.scale_model_input(latents, time).repeat(rows, 1, 1, 1), time, repeated)
        latents = scheduler.step(composed(predictions.unflatten(0, (rows, -1)), weight), time, latents, **extra)[0]
    return latents
