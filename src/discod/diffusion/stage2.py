"""Stage 2: training a residual on each concept's token vectors through a frozen diffusion model."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from discod.diffusion.checkpoints import TrainingCheckpoint
from discod.diffusion.denoising_loss import (
    LatentSets,
    LossTerm,
    NoisyBatch,
    Predictor,
    noisy_batches,
    predict_jointly,
    real_terms,
)
from discod.diffusion.model import BACKWARD_COST, DiffusionModel
from discod.diffusion.prompts import SHARED, Named, fill, photo_of
from discod.diffusion.sampling import sample
from discod.diffusion.start_words import choose_start_ranks
from discod.diffusion.text import Condition, Vectors
from discod.diffusion.training import Trainer
from discod.progress import Progress, counting, silent
from discod.settings import RefineSettings

log = logging.getLogger("discod")


@dataclass(frozen=True)
class Stage2Result:
    starts: dict[str, Named]  # by placeholder: the word that each concept started from
    vectors: Vectors
    losses: list[float]


def run_stage2(
    model: DiffusionModel,
    ranked: Mapping[str, Sequence[Named]],
    pictures: Mapping[str, Iterable[Image.Image]],
    settings: RefineSettings,
    seed: int,
    checkpoint: TrainingCheckpoint | None = None,
    progress: Progress = silent,
) -> Stage2Result:
    """All of stage 2, for `refine` and the benchmarks: from each placeholder's words and each set's pictures."""
    checkpoint = checkpoint or TrainingCheckpoint()
    model.warn_if_distilled()
    real = {name: model.to_latents(map(model.square, images)) for name, images in pictures.items()}
    starts = _choose_starts(model, ranked, real, settings, seed, checkpoint)
    words = {name: model.text.concept_vectors(concept) for name, concept in starts.items()}
    anchored = words if settings.anchor or settings.shared_anchor else {}
    synthetic = _synthetic_sets(model, anchored, settings.synthetic_images, seed, checkpoint, progress)
    trainer = Stage2Trainer(model, words, stage2_terms(real, synthetic, settings), settings, seed)
    checkpoint.train(trainer, counting(progress, "Refining", settings.steps))
    return Stage2Result(starts, trainer.result(), trainer.losses)


def passes_left(
    model: DiffusionModel, names: Sequence[str], settings: RefineSettings, checkpoint: TrainingCheckpoint
) -> float:
    """The work that `run_stage2` has left for these placeholders, in forward passes of one picture."""
    to_draw = settings.synthetic_images * sum(f"synthetic/{name}" not in checkpoint.tensors for name in names)
    terms = 2 * len(names) - 1  # a synthetic set for every concept, and a real one for all but the shared concept
    to_train_on = (settings.steps - checkpoint.steps_done) * settings.batch * terms
    return to_draw * model.steps * 2 + to_train_on * BACKWARD_COST


def stage2_terms(real: LatentSets, synthetic: LatentSets, settings: RefineSettings) -> list[LossTerm]:
    """D(A, [s; a]) + D(B, [s; b]) + D(A', a) + D(B', b) + D(S, s), with weights on the last three."""
    weights = dict.fromkeys(synthetic, settings.anchor) | {SHARED: settings.shared_anchor}
    return real_terms(real) + [LossTerm(latents, (name,), weights[name]) for name, latents in synthetic.items()]


def shrunk(residual: torch.Tensor, amount: float) -> torch.Tensor:
    """The group lasso's proximal step: the residual with its root mean square lowered by `amount`.

    Changing one concept then costs less than changing two. So what both sets need goes to the shared concept, what
    one set needs goes to that set's distinct concept, and a word that is already right stays as it is.
    """
    return residual * (1 - amount / residual.square().mean().sqrt().clamp_min(1e-12)).clamp_min(0)


def leaked(error: torch.Tensor, directions: torch.Tensor) -> torch.Tensor:
    """The mean square of an error, counting only its parts along the directions, which are [concepts, ...]."""
    along = functional.normalize(directions.flatten(1), dim=1) @ error.flatten()
    return along.square().sum() / error.numel()


class Stage2Trainer(Trainer):
    """Minimises the sum of the terms over a residual that is added to each concept's start vectors."""

    parameter_prefix = "residual"

    def __init__(
        self,
        model: DiffusionModel,
        start: Vectors,
        terms: Sequence[LossTerm],
        settings: RefineSettings,
        seed: int,
        predictor: Predictor = predict_jointly,
    ) -> None:
        self.model, self.start, self.terms, self.settings, self.predictor = model, start, terms, settings, predictor
        self._prompts = [term.names for term in terms]
        self.residuals = {name: torch.zeros_like(vectors, requires_grad=True) for name, vectors in start.items()}
        super().__init__(self.residuals, torch.optim.Adam(self.residuals.values()), settings, seed, model.loss_scale)

    @property
    def concepts(self) -> Vectors:
        return {name: self.start[name] + residual for name, residual in self.residuals.items()}

    def result(self) -> Vectors:
        return {name: vectors.detach() for name, vectors in self.concepts.items()}

    def backward(self, generator: np.random.Generator, scale: float) -> float:
        settings, total = self.settings, 0.0
        for batch in noisy_batches(self.model, self.terms, settings.batch, generator, settings.noisier):
            leaks = self._distil(batch) if settings.distil else {}
            predicted = self.predictor(self.model, self.concepts, batch)
            errors = list(batch.errors(predicted))
            for row, directions in leaks.items():
                errors[row] = errors[row].lerp(leaked(predicted[row] - batch.target[row], directions), settings.freedom)
            loss = torch.stack(errors) @ batch.weights / settings.batch
            (loss * scale).backward()
            total += loss.item()
        return total

    def update(self) -> None:
        super().update()
        for residual in self.residuals.values():
            residual.data.copy_(shrunk(residual.data, self.settings.shrink * self.learning_rate))

    @torch.no_grad()
    def _distil(self, batch: NoisyBatch) -> dict[int, torch.Tensor]:
        """Replace the synthetic images' targets with what the model predicts from the start words.

        Their loss is then zero until a concept moves. With the true noise as the target it would move even a word that
        is right, because guidance draws more extreme examples of a word than the model expects to see.

        Returns, for each of their rows, what the other concepts would add to that prediction: [concepts, ...].
        """
        rows = [row for row, names in enumerate(batch.names) if len(names) == 1]
        if not rows:
            return {}
        together = [term.names for term in self.terms if len(term.names) > 1 and self.settings.freedom]
        asked = [(row, batch.names[row]) for row in rows]
        asked += [(row, names) for row in rows for names in together if batch.names[row][0] in names]
        parts = []
        for start in range(0, len(asked), self.model.pass_size):
            some, names = map(list, zip(*asked[start : start + self.model.pass_size], strict=True))
            condition = self._from_words[[self._prompts.index(prompt) for prompt in names]]
            parts.append(self.model.predict(batch.noisy[some], batch.times[some], condition))
        predicted = torch.cat(parts)
        batch.target[rows] = predicted[: len(rows)]
        others = {row: [n for n, entry in enumerate(asked) if entry[0] == row][1:] for row in rows}
        return {row: predicted[places] - batch.target[row] for row, places in others.items() if places}

    @cached_property
    def _from_words(self) -> Condition:
        return self.model.text.encode([fill(photo_of(*names), self.start) for names in self._prompts])


def _choose_starts(
    model: DiffusionModel,
    ranked: Mapping[str, Sequence[Named]],
    real: LatentSets,
    settings: RefineSettings,
    seed: int,
    checkpoint: TrainingCheckpoint,
) -> dict[str, Named]:
    if "ranks" not in checkpoint.tensors:
        candidates = {
            name: [model.text.concept_vectors(concept) for concept in concepts[: settings.candidates]]
            for name, concepts in ranked.items()
        }
        checkpoint.tensors["ranks"] = torch.tensor(list(choose_start_ranks(model, candidates, real, seed).values()))
    starts = {}
    for (name, concepts), rank in zip(ranked.items(), checkpoint.tensors["ranks"].tolist(), strict=True):
        starts[name] = concepts[rank]
        if rank:
            message = "The diffusion model barely responds to %r, so {%s} starts from %r."
            log.warning(message, concepts[0].label, name, concepts[rank].label)
    return starts


def _synthetic_sets(
    model: DiffusionModel, words: Vectors, count: int, seed: int, checkpoint: TrainingCheckpoint, progress: Progress
) -> LatentSets:
    """A', B' and S: pictures of each start word alone. They stay as latents, which is all that the loss needs."""
    for name in words:
        if f"synthetic/{name}" not in checkpoint.tensors:
            on_drawn = counting(progress, f"Drawing {{{name}}}", count)
            seeds = np.random.default_rng([seed, *name.encode()]).integers(2**31, size=count).tolist()
            prompt = fill(photo_of(name), words)
            checkpoint.tensors[f"synthetic/{name}"] = sample(model, [prompt], seeds, on_drawn=on_drawn)
            checkpoint.write()
    return {name: checkpoint.tensors[f"synthetic/{name}"].to(model.device) for name in words}
