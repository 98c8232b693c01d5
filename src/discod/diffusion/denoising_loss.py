"""The paper's D(X, y): how well a frozen model denoises the images X under a prompt y of concepts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import SHARED, fill, photo_of
from discod.diffusion.sampling import composed
from discod.diffusion.text import Vectors

LatentSets = Mapping[str, torch.Tensor]  # by placeholder: [images, channels, height, width]


@dataclass(frozen=True)
class LossTerm:
    """One D(X, y): the images as latents, and the placeholders of the concepts in the prompt."""

    latents: torch.Tensor
    names: tuple[str, ...]
    weight: float = 1.0


@dataclass(frozen=True)
class NoisyBatch:
    """Each field has a row for each image."""

    noisy: torch.Tensor
    times: torch.Tensor
    target: torch.Tensor
    names: list[tuple[str, ...]]
    weights: torch.Tensor

    def errors(self, predicted: torch.Tensor) -> torch.Tensor:
        return (predicted - self.target).square().mean((1, 2, 3))


Predictor = Callable[[DiffusionModel, Vectors, NoisyBatch], torch.Tensor]


def real_terms(sets: LatentSets) -> list[LossTerm]:
    """D(A, [s; a]) + D(B, [s; b]), which is all that textual inversion and UCD train on."""
    return [LossTerm(latents, (SHARED, name)) for name, latents in sets.items()]


def noisy_batches(
    model: DiffusionModel, terms: Sequence[LossTerm], count: int, generator: np.random.Generator
) -> list[NoisyBatch]:
    """`count` images of every term with noise added, in as few passes of the UNet as memory allows."""
    clean = torch.cat([term.latents[generator.integers(len(term.latents), size=count)] for term in terms])
    names = [term.names for term in terms for _ in range(count)]
    weights = torch.tensor([term.weight for term in terms], device=model.device).repeat_interleave(count)
    # Each term's images are spread evenly over the noise levels, which lowers the variance of its gradient.
    levels = (np.arange(count) + generator.random((len(terms), count))) / count
    times = torch.from_numpy(levels.ravel() * model.schedule.config.num_train_timesteps - 1e-6).long().to(model.device)
    noise = torch.from_numpy(generator.standard_normal(clean.shape, dtype=np.float32)).to(model.device)
    noisy, target = model.schedule.add_noise(clean, noise, times), model.target(clean, noise, times)
    passes = [slice(start, start + model.pass_size) for start in range(0, len(clean), model.pass_size)]
    return [NoisyBatch(noisy[rows], times[rows], target[rows], names[rows], weights[rows]) for rows in passes]


def predict_jointly(model: DiffusionModel, concepts: Vectors, batch: NoisyBatch) -> torch.Tensor:
    """Each row under one prompt that holds all its concepts. A prompt is encoded once, however many rows use it."""
    prompts = list(dict.fromkeys(batch.names))
    condition = model.text.encode([fill(photo_of(*names), concepts) for names in prompts])
    return model.predict(batch.noisy, batch.times, condition[[prompts.index(names) for names in batch.names]])


@torch.no_grad()
def log_losses(model: DiffusionModel, concepts: Vectors, batches: Sequence[NoisyBatch]) -> torch.Tensor:
    """Return [images]. On a log scale every noise level counts alike, though the loss at some is far larger."""
    return torch.cat([batch.errors(predict_jointly(model, concepts, batch)) for batch in batches]).log()


def predict_separately(model: DiffusionModel, concepts: Vectors, batch: NoisyBatch) -> torch.Tensor:
    """UCD (Liu et al., 2023): each concept conditions the model alone, and the predictions are composed."""
    order, count = list(concepts), len(batch.names[0])
    condition = model.text.encode_with_empty([fill(photo_of(name), concepts) for name in order])
    with torch.no_grad():
        unconditional = model.predict(batch.noisy, batch.times, condition[[0] * len(batch.names)])
    prompt_rows = [[1 + order.index(names[position]) for names in batch.names] for position in range(count)]
    conditional = [model.predict(batch.noisy, batch.times, condition[rows]) for rows in prompt_rows]
    return composed(torch.stack([unconditional, *conditional]), 1 / count)
