"""Stage 2 as a whole: from words and pictures to refined token vectors."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from discod.diffusion.checkpoints import TrainingCheckpoint
from discod.diffusion.denoising_loss import LatentSets, LossTerm, real_terms
from discod.diffusion.model import BACKWARD_COST, DiffusionModel
from discod.diffusion.prompts import SHARED, Named, fill, photo_of
from discod.diffusion.residuals import HELD_OUT_DRAWS, AdaptiveTrainer, JointTrainer
from discod.diffusion.sampling import sample
from discod.diffusion.start_words import choose_start_ranks
from discod.diffusion.text import Vectors
from discod.progress import Progress, counting, silent
from discod.settings import RefineSettings

log = logging.getLogger("discod")


@dataclass(frozen=True)
class Stage2Result:
    starts: dict[str, Named]  # by placeholder: the word that each concept started from
    vectors: Vectors
    losses: list[float]
    gains: dict[str, float]  # by placeholder, where they were measured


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
    real = {name: model.to_latents(map(model.square, images)) for name, images in pictures.items()}
    starts = _choose_starts(model, ranked, real, settings, seed, checkpoint)
    words = {name: model.text.concept_vectors(concept) for name, concept in starts.items()}
    anchored = {name: vectors for name, vectors in words.items() if _anchor_of(name, settings)}
    synthetic = _synthetic_sets(model, anchored, settings.synthetic_images, seed, checkpoint, progress)
    kind = AdaptiveTrainer if settings.adaptive else JointTrainer
    trainer = kind(model, words, stage2_terms(real, synthetic, settings), settings, seed)
    checkpoint.train(trainer, counting(progress, "Refining", settings.steps))
    return Stage2Result(starts, trainer.result(), trainer.losses, trainer.gains)


def passes_left(
    model: DiffusionModel, names: Sequence[str], settings: RefineSettings, checkpoint: TrainingCheckpoint
) -> float:
    """The work that `run_stage2` has left for these placeholders, in forward passes of one picture."""
    anchored, sets = [name for name in names if _anchor_of(name, settings)], len(names) - 1
    to_draw = settings.synthetic_images * sum(f"synthetic/{name}" not in checkpoint.tensors for name in anchored)
    to_train_on = (settings.steps - checkpoint.steps_done) * settings.batch * (sets + len(anchored))
    to_judge = 4 * HELD_OUT_DRAWS * sets if settings.adaptive else 0  # before and after each of two turns
    return to_draw * model.steps * 2 + to_train_on * BACKWARD_COST + to_judge


def stage2_terms(real: LatentSets, synthetic: LatentSets, settings: RefineSettings) -> list[LossTerm]:
    """D(A, [s; a]) + D(B, [s; b]) + D(A', a) + D(B', b) + D(S, s), with weights on the last three."""
    anchors = [LossTerm(latents, (name,), _anchor_of(name, settings)) for name, latents in synthetic.items()]
    return real_terms(real) + anchors


def _anchor_of(name: str, settings: RefineSettings) -> float:
    return settings.shared_anchor if name == SHARED else settings.anchor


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
