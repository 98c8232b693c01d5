"""PEZ's tokens as candidates."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from discod.arrays import Array, unit
from discod.naming.candidates import Candidate, Candidates
from discod.naming.checks import seen_measures
from discod.naming.confidence import chance
from discod.progress import Progress
from discod.records.comparison import Tokens
from discod.settings import PezSettings
from discod.stats.auc import separation_along
from discod.vocabulary.calibration import Calibration
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

log = logging.getLogger("discod")

_HOLDS_OUT_FROM = 8  # images in a set; smaller sets have none to spare
_SHOWN_ABOVE = 0.99  # an image shows the tokens if they fit it better than this share of the vocabulary


def candidates_by_pez(
    sets: Sequence[Array],
    vocabulary: Vocabulary,
    encoder: "PretrainedEncoder",
    settings: PezSettings,
    generator: np.random.Generator,
    progress: Progress,
) -> Candidates:
    from discod.naming.pez import pez

    # Tokens can fit any images that they are optimised on, so their separation is measured on others.
    can_hold_out, model = min(map(len, sets)) >= _HOLDS_OUT_FROM, encoder.transformers_model
    splits = [np.split(generator.permutation(rows), [len(rows) // 4 if can_hold_out else 0]) for rows in sets]
    result = pez([seen for _, seen in splits], model, settings, int(generator.integers(2**31)), progress)
    if result.steps_done < settings.steps:
        log.warning("PEZ was stopped after %d of %d steps; keeping the best so far.", result.steps_done, settings.steps)
    bars = [np.quantile(images @ vocabulary.embeddings.T, _SHOWN_ABOVE, axis=1) for images in sets]

    def candidate(ids: tuple[int, ...], chosen: int | None) -> Candidate:
        embedding = model.embed_token_vectors([model.token_table[list(ids)]])[0].cpu().numpy()
        direction = unit(embedding - vocabulary.centre)
        coverage = [float(np.mean(images @ embedding >= bar)) for images, bar in zip(sets, bars, strict=True)]
        tokens = Tokens(list(ids), encoder.files.name, model.token_pieces(ids))
        found = Candidate(" ".join(map(model.token_text, ids)), "tokens", direction, coverage, tokens=tokens)
        if chosen is None or not can_hold_out:
            return found
        return replace(found, separation=separation_along(direction, [unseen for unseen, _ in splits], chosen))

    shared = [candidate(ids, None) for ids in result.ranked[0]]
    distinct = [[candidate(ids, chosen) for ids in runs] for chosen, runs in enumerate(result.ranked[1:])]
    return Candidates(shared, distinct, min(shared[0].coverage) >= 0.5, result.steps_done)


def with_chance_seen(
    found: Candidates, sets: Sequence[Array], book: Phrasebook, calibration: Calibration
) -> Candidates:
    """Each label's confidence becomes the chance that its sets show it at all."""

    def rated(ranked: list[Candidate], showing: Sequence[Array]) -> list[Candidate]:
        ideas = book.ideas([candidate.label for candidate in ranked])
        chances = np.min([chance(seen_measures(images, ideas, book), calibration.seen) for images in showing], axis=0)
        return [replace(candidate, confidence=value) for candidate, value in zip(ranked, chances.tolist(), strict=True)]

    distinct = [rated(ranked, [images]) for ranked, images in zip(found.distinct, sets, strict=True)]
    return replace(found, shared=rated(found.shared, sets), distinct=distinct)
