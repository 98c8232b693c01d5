"""Learning residuals on concepts' token vectors through a frozen diffusion model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import SHARED, fill, photo_of
from discod.diffusion.sampling import composed, sample
from discod.errors import DiscodError
from discod.settings import LoraSettings, RefineSettings

Vectors = Mapping[str, torch.Tensor]  # by placeholder: [tokens, width]

_AUDITION_IMAGES = 48
_CLEAR_GAIN = 3.5  # standard errors
_NEXT_TO_NOTHING = 0.25  # of the later word's gain


@dataclass(frozen=True)
class Term:
    """One denoising loss D(X, y): images as latents, and the concepts that y names."""

    latents: torch.Tensor
    names: tuple[str, ...]
    weight: float = 1.0


@dataclass(frozen=True)
class Batch:
    noisy: torch.Tensor
    times: torch.Tensor
    target: torch.Tensor
    names: list[tuple[str, ...]]  # for each row
    weights: torch.Tensor

    def errors(self, predicted: torch.Tensor) -> torch.Tensor:
        return (predicted - self.target).square().mean((1, 2, 3))


Predictor = Callable[[DiffusionModel, Vectors, Batch], torch.Tensor]


def real_terms(sets: Mapping[str, torch.Tensor]) -> list[Term]:
    """D(A, [s; a]) + D(B, [s; b]), which is all that textual inversion and UCD train on."""
    return [Term(latents, (SHARED, name)) for name, latents in sets.items()]


def refinement_terms(sets: Vectors, synthetic: Vectors, settings: RefineSettings) -> list[Term]:
    """Stage 2: D(A, [s; a]) + D(B, [s; b]) + D(A', a) + D(B', b) + D(S, s), with weights on the last three."""
    weights = dict.fromkeys(synthetic, settings.anchor) | {SHARED: settings.shared_anchor}
    return real_terms(sets) + [Term(latents, (name,), weights[name]) for name, latents in synthetic.items()]


def synthesise(
    model: DiffusionModel,
    start: Vectors,
    name: str,
    count: int,
    seed: int,
    on_drawn: Callable[[int], None] = lambda count: None,
) -> torch.Tensor:
    """The synthetic set of one concept. It stays as latents, which is all that the losses need."""
    seeds = np.random.default_rng([seed, *name.encode()]).integers(2**31, size=count).tolist()
    return sample(model, [fill(photo_of(name), start)], seeds, on_drawn=on_drawn)


def predict_jointly(model: DiffusionModel, concepts: Vectors, batch: Batch) -> torch.Tensor:
    """Each row under one prompt that holds all its concepts. A prompt is encoded once, however many rows use it."""
    different = list(dict.fromkeys(batch.names))
    condition = model.text.encode([fill(photo_of(*names), concepts) for names in different])
    return model.predict(batch.noisy, batch.times, condition[[different.index(names) for names in batch.names]])


@torch.no_grad()
def best_words(
    model: DiffusionModel, candidates: Mapping[str, Sequence[torch.Tensor]], sets: Vectors, seed: int
) -> dict[str, int]:
    """The rank of the word to start each concept from. The encoder's best may mean nothing to the diffusion model.

    A later word takes over only if it clearly helps to denoise the sets, and the first does next to nothing.
    """
    ranks = dict.fromkeys(candidates, 0)
    for name in sorted(candidates, key=lambda name: name == SHARED):
        if len(words := candidates[name]) == 1:
            continue
        terms = [term for term in real_terms(sets) if name in term.names]
        batches = noised(model, terms, -(-_AUDITION_IMAGES // len(terms)), np.random.default_rng([seed, 0, 0, 1]))
        errors = []
        for vectors in (words[0][:0], *words):
            concepts = {own: candidates[own][rank] for own, rank in ranks.items()} | {name: vectors}
            errors.append(torch.cat([batch.errors(predict_jointly(model, concepts, batch)) for batch in batches]))
        gains = errors[0].log() - torch.stack(errors[1:]).log()  # [words, images], over no word, on the same noise
        means, errors_of_means = gains.mean(1), gains.std(1) / gains.shape[1] ** 0.5
        takes_over = (means > _CLEAR_GAIN * errors_of_means) & (means * _NEXT_TO_NOTHING > means[0].abs())
        ranks[name] = int((means * takes_over).argmax())
    return ranks


def noised(model: DiffusionModel, terms: Sequence[Term], each: int, generator: np.random.Generator) -> list[Batch]:
    """`each` images of every term, in as few passes of the UNet as memory allows."""
    clean = torch.cat([term.latents[generator.integers(len(term.latents), size=each)] for term in terms])
    names = [term.names for term in terms for _ in range(each)]
    weights = torch.tensor([term.weight for term in terms], device=model.device).repeat_interleave(each)
    # A term's images are spread over the noise levels, which steadies its gradient.
    shares = (np.arange(each) + generator.random((len(terms), each))) / each
    times = torch.from_numpy(shares.ravel() * model.schedule.config.num_train_timesteps).long().to(model.device)
    noise = torch.from_numpy(generator.standard_normal(clean.shape, dtype=np.float32)).to(model.device)
    noisy, target = model.schedule.add_noise(clean, noise, times), model.target(clean, noise, times)
    passes = [slice(start, start + model.pass_size) for start in range(0, len(clean), model.pass_size)]
    return [Batch(noisy[rows], times[rows], target[rows], names[rows], weights[rows]) for rows in passes]


def predict_apart(model: DiffusionModel, concepts: Vectors, batch: Batch) -> torch.Tensor:
    """UCD (Liu et al., 2023): each concept conditions the model alone, and the predictions are composed."""
    order, count = list(concepts), len(batch.names[0])
    condition = model.text.encode_with_empty([fill(photo_of(name), concepts) for name in order])
    with torch.no_grad():
        empty = model.predict(batch.noisy, batch.times, condition[[0] * len(batch.names)])
    rows = [[1 + order.index(names[place]) for names in batch.names] for place in range(count)]
    own = [model.predict(batch.noisy, batch.times, condition[places]) for places in rows]
    return composed(torch.stack([empty, *own]), 1 / count)


def rate_at(done: int, settings: RefineSettings | LoraSettings) -> float:
    return settings.learning_rate * (min(1, 2 * (1 - done / settings.steps)) if settings.decay else 1)


def shrunk(residual: torch.Tensor, amount: float) -> torch.Tensor:
    """The group lasso's proximal step: the residual with its root mean square lowered by `amount`.

    One changed concept then costs less than two, so what both sets need goes to the shared concept, what one set
    needs goes to its own, and a word that is already right stays as it is.
    """
    return residual * (1 - amount / residual.square().mean().sqrt().clamp_min(1e-12)).clamp_min(0)


class Learner:
    """Minimises the sum of the terms. A step's randomness depends on the seed and its number alone."""

    def __init__(
        self,
        model: DiffusionModel,
        start: Vectors,
        terms: Sequence[Term],
        settings: RefineSettings,
        seed: int,
        predictor: Predictor = predict_jointly,
    ) -> None:
        self.model, self.start, self.terms, self.settings, self.seed = model, start, terms, settings, seed
        self.predictor = predictor
        self.residuals = {name: torch.zeros_like(vectors, requires_grad=True) for name, vectors in start.items()}
        self.optimiser = torch.optim.Adam(self.residuals.values())
        self.losses: list[float] = []

    @property
    def concepts(self) -> dict[str, torch.Tensor]:
        return {name: self.start[name] + residual for name, residual in self.residuals.items()}

    def step(self) -> None:
        settings, done = self.settings, len(self.losses)
        self.optimiser.zero_grad()
        total = 0.0
        for batch in noised(self.model, self.terms, settings.batch, np.random.default_rng([self.seed, done])):
            batch = self._distilled(batch) if settings.distil else batch
            loss = batch.errors(self.predictor(self.model, self.concepts, batch)) @ batch.weights / settings.batch
            loss.backward()
            total += loss.item()
        if not np.isfinite(total):
            raise DiscodError(
                f"The loss is NaN at step {done + 1}; try a lower learning rate or the precision float32."
            )
        rate = self.optimiser.param_groups[0]["lr"] = rate_at(done, settings)
        self.optimiser.step()
        for residual in self.residuals.values():
            residual.data.copy_(shrunk(residual.data, settings.shrink * rate))
        self.losses.append(total)

    @torch.no_grad()
    def _distilled(self, batch: Batch) -> Batch:
        """The synthetic images' targets become the words' own predictions, so a word feels no pull until it moves.

        The true noise would pull even then: guidance draws a word more purely than the model expects to see it.
        """
        rows = [row for row, names in enumerate(batch.names) if len(names) == 1]
        if rows:
            own = replace(batch, noisy=batch.noisy[rows], times=batch.times[rows], names=[batch.names[n] for n in rows])
            batch.target[rows] = predict_jointly(self.model, self.start, own)
        return batch

    def finish(self) -> dict[str, torch.Tensor]:
        while len(self.losses) < self.settings.steps:
            self.step()
        return {name: vectors.detach() for name, vectors in self.concepts.items()}

    def state(self) -> dict[str, torch.Tensor]:
        tensors = {"losses": torch.tensor(self.losses, dtype=torch.float64)}
        for name, residual in self.residuals.items():
            tensors[f"residual/{name}"] = residual.detach().clone()
            tensors |= {f"{key}/{name}": value.clone() for key, value in self.optimiser.state[residual].items()}
        return tensors

    def restore(self, tensors: Mapping[str, torch.Tensor]) -> None:
        self.losses = tensors["losses"].tolist()
        for name, residual in self.residuals.items():
            residual.data.copy_(tensors[f"residual/{name}"])
            moments = {key: tensors[f"{key}/{name}"].to(residual.device) for key in ("exp_avg", "exp_avg_sq")}
            self.optimiser.state[residual] = moments | {"step": tensors[f"step/{name}"].cpu()}


def refined(
    model: DiffusionModel,
    candidates: Mapping[str, Sequence[torch.Tensor]],
    sets: Vectors,
    settings: RefineSettings,
    seed: int,
) -> dict[str, torch.Tensor]:
    """The whole of stage 2, with no checkpoint."""
    ranks = best_words(model, {name: own[: settings.candidates] for name, own in candidates.items()}, sets, seed)
    words = {name: candidates[name][rank] for name, rank in ranks.items()}
    synthetic = {name: synthesise(model, words, name, settings.synthetic_images, seed) for name in words}
    return Learner(model, words, refinement_terms(sets, synthetic, settings), settings, seed).finish()
