"""Denoising trajectories that end in a known picture: one drawn from a seed, or an inverted photo."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Protocol

import torch

from discod.diffusion.model import DiffusionModel
from discod.diffusion.sampling import composed
from discod.diffusion.text import Condition

FIXED_POINT_ROUNDS = 8
_NULL_TEXT_RATE = 0.01
_NULL_TEXT_TOLERANCE = 1e-5


class Trajectory(Protocol):
    """An edit denoises its source and its target together. Latents are [pictures, ...], with the source first."""

    @property
    def start(self) -> torch.Tensor: ...
    @property
    def times(self) -> torch.Tensor: ...
    def scaled(self, index: int, latents: torch.Tensor) -> torch.Tensor: ...
    def empty(self, index: int) -> Condition: ...
    def step(self, index: int, latents: torch.Tensor, prediction: torch.Tensor) -> torch.Tensor: ...


class SeededTrajectory:
    """The steps that `draw` takes from a seed. All pictures get the same noise. It can be followed only once."""

    def __init__(self, model: DiffusionModel, seed: int, steps: int) -> None:
        self.scheduler = copy.deepcopy(model.pipeline.scheduler)
        self.scheduler.set_timesteps(steps, device=model.device)
        self.times: torch.Tensor = self.scheduler.timesteps
        self.generator = torch.Generator().manual_seed(seed)
        noise = torch.randn(1, *model.latent_shape, generator=self.generator)
        self.start: torch.Tensor = noise.to(model.device) * self.scheduler.init_noise_sigma
        self.unconditional = model.text.encode_with_empty([])

    def scaled(self, index: int, latents: torch.Tensor) -> torch.Tensor:
        return self.scheduler.scale_model_input(latents, self.times[index])

    def empty(self, index: int) -> Condition:
        return self.unconditional

    def step(self, index: int, latents: torch.Tensor, prediction: torch.Tensor) -> torch.Tensor:
        extra: dict[str, Any] = {}
        if "generator" in inspect.signature(self.scheduler.step).parameters:
            copies = [torch.Generator().set_state(self.generator.get_state()) for _ in latents[1:]]
            extra["generator"] = [self.generator, *copies]
        return self.scheduler.step(prediction, self.times[index], latents, **extra)[0]


@dataclass
class InvertedTrajectory:
    """A photo's DDIM inversion, followed from the noise back to the photo."""

    model: DiffusionModel
    times: torch.Tensor  # falling
    pivots: list[torch.Tensor]  # the latents at each time, and then those of the photo
    empties: list[Condition]
    # Direct inversion (Ju et al., 2024): the source's distance from its pivot is added to every picture.
    corrects: bool = True
    signals: torch.Tensor = field(init=False)

    def __post_init__(self) -> None:
        self.signals = signals_at(self.model, self.times)

    @property
    def start(self) -> torch.Tensor:
        return self.pivots[0]

    def scaled(self, index: int, latents: torch.Tensor) -> torch.Tensor:
        return latents

    def empty(self, index: int) -> Condition:
        return self.empties[index]

    def step(self, index: int, latents: torch.Tensor, prediction: torch.Tensor) -> torch.Tensor:
        moved = ddim_step(self.model, latents, prediction, *self.signals[index : index + 2])
        return moved + (self.pivots[index + 1] - moved[:1]) if self.corrects else moved


def signals_at(model: DiffusionModel, times: torch.Tensor) -> torch.Tensor:
    """The share of signal in the variance at each time, and then 1 for the clean picture."""
    return torch.cat([model.schedule.alphas_cumprod.cpu()[times.cpu()], torch.ones(1)]).to(model.device)


def ddim_step(
    model: DiffusionModel, latents: torch.Tensor, prediction: torch.Tensor, signal: torch.Tensor, to: torch.Tensor
) -> torch.Tensor:
    """DDIM (Song et al., 2021) from one level of signal to another, up or down."""
    kept, lost = signal.sqrt(), (1 - signal).sqrt()
    if model.schedule.config.prediction_type == "v_prediction":
        clean, noise = kept * latents - lost * prediction, lost * latents + kept * prediction
    else:
        clean, noise = (latents - lost * prediction) / kept, prediction
    return to.sqrt() * clean + (1 - to).sqrt() * noise


@torch.no_grad()
def invert(
    model: DiffusionModel, latents: torch.Tensor, condition: Condition, steps: int, rounds: int = FIXED_POINT_ROUNDS
) -> InvertedTrajectory:
    """DDIM inversion: the noise from which the model, without guidance, draws these latents.

    A step towards noise is only approximately the inverse of a denoising step. Fixed-point iteration improves it, for
    up to `rounds` rounds or until the error stops falling.
    """
    last = model.schedule.config.num_train_timesteps
    times = (torch.arange(steps, 0, -1) * last // steps - 1).to(model.device)
    pivots = [latents]
    for time, (signal, to) in zip(times.flip(0), pairwise(signals_at(model, times).flip(0)), strict=True):
        best = guess = ddim_step(model, pivots[-1], model.predict(pivots[-1], time, condition), signal, to)
        best_error = torch.inf
        for _ in range(rounds):
            difference = pivots[-1] - ddim_step(model, guess, model.predict(guess, time, condition), to, signal)
            if (error := difference.square().mean().item()) >= best_error:
                break
            best, best_error, guess = guess, error, guess + difference
        pivots.append(best)
    return InvertedTrajectory(model, times, pivots[::-1], [model.text.encode_with_empty([])] * steps)


def tune_null_text(
    trajectory: InvertedTrajectory,
    condition: Condition,
    guidance: float,
    max_steps: int,
    on_done: Callable[[int], None] = lambda count: None,
) -> None:
    """Null-text inversion (Mokady et al., 2023): fit each time's empty prompt, so that guidance keeps to the pivots."""
    model, latents, empty = trajectory.model, trajectory.start, trajectory.empties[0]
    for index, time in enumerate(trajectory.times):
        with torch.no_grad():
            conditional = model.predict(latents, time, condition)
        context = empty.context.detach().clone().requires_grad_()
        optimiser = torch.optim.Adam([context], _NULL_TEXT_RATE * (1 - index / len(trajectory.times) / 2))
        for step in range(max_steps + 1):
            with torch.set_grad_enabled(step < max_steps):
                both = torch.stack([model.predict(latents, time, Condition(context, empty.pooled)), conditional])
                moved = ddim_step(model, latents, composed(both, guidance), *trajectory.signals[index : index + 2])
                loss = (moved - trajectory.pivots[index + 1]).square().mean()
            if step == max_steps or loss < _NULL_TEXT_TOLERANCE:
                break
            optimiser.zero_grad()
            (loss * model.loss_scale).backward()  # Adam ignores the scale
            optimiser.step()
        empty = trajectory.empties[index] = Condition(context.detach(), empty.pooled)
        latents = trajectory.pivots[index + 1] if trajectory.corrects else moved.detach()
        on_done(index + 1)
