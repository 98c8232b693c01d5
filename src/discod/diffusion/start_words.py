"""Which of its candidate words each concept starts stage 2 from."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import torch

from discod.diffusion.denoising_loss import LatentSets, log_losses, noisy_batches, real_terms
from discod.diffusion.model import DiffusionModel
from discod.diffusion.prompts import SHARED

_IMAGES_PER_CONCEPT = 48
_MIN_STANDARD_ERRORS = 3.5  # by which a runner-up's gain must exceed zero
_MAX_FIRST_WORD_GAIN = 0.25  # as a share of the runner-up's gain


@torch.no_grad()
def choose_start_ranks(
    model: DiffusionModel, candidates: Mapping[str, Sequence[torch.Tensor]], sets: LatentSets, seed: int
) -> dict[str, int]:
    """The rank of each concept's start word. The encoder's best word may mean nothing to the diffusion model.

    A word's gain is how much it lowers the log of the denoising loss on the sets. A runner-up is chosen only if its
    gain is clearly above zero and the first word's gain is small beside it.
    """
    ranks = dict.fromkeys(candidates, 0)
    for name in sorted(candidates, key=lambda name: name == SHARED):
        if len(words := candidates[name]) == 1:
            continue
        terms = [term for term in real_terms(sets) if name in term.names]
        generator = np.random.default_rng([seed, 0, 0, 1])
        batches = noisy_batches(model, terms, math.ceil(_IMAGES_PER_CONCEPT / len(terms)), generator)
        no_word, losses = words[0][:0], []
        for vectors in (no_word, *words):
            concepts = {other: candidates[other][rank] for other, rank in ranks.items()} | {name: vectors}
            losses.append(log_losses(model, concepts, batches))
        gains = losses[0] - torch.stack(losses[1:])  # [words, images]; every word gets the same noise
        means, standard_errors = gains.mean(1), gains.std(1) / gains.shape[1] ** 0.5
        qualifies = (means > _MIN_STANDARD_ERRORS * standard_errors) & (means * _MAX_FIRST_WORD_GAIN > means[0].abs())
        ranks[name] = int((means * qualifies).argmax())
    return ranks
