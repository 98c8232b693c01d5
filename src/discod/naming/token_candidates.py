"""PEZ's tokens as candidates."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.encoders.protocol import TokenEncoder
from discod.naming.calibration import as_guess
from discod.naming.candidates import Candidate, Candidates, Tokens
from discod.naming.namer import Namer
from discod.progress import Progress
from discod.settings import PezSettings
from discod.stats.auc import separation_along
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

log = logging.getLogger("discod")

_HOLDS_OUT_FROM = 8  # images in a set; smaller sets have none to spare
_MIN_WORDS = 50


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
    seen = [images for _, images in splits]
    start, among = _start(seen, vocabulary, model, settings) or (None, None)
    seed = int(generator.integers(2**31))
    result = pez(seen, model, settings, seed, progress, start, among if settings.real_words else None)
    if result.was_stopped:
        log.warning("PEZ was stopped after %d of %d steps; keeping the best so far.", result.steps_done, settings.steps)

    def candidate(ids: tuple[int, ...], chosen: int | None) -> Candidate:
        embedding = model.embed_token_vectors([model.token_table[list(ids)]])[0].cpu().numpy()
        direction = unit(embedding - vocabulary.centre)
        tokens = Tokens(list(ids), encoder.files.name, model.token_pieces(ids))
        found = Candidate(" ".join(map(model.token_text, ids)), "tokens", direction, tokens=tokens)
        if chosen is None or not can_hold_out:
            return found
        return replace(found, separation=separation_along(direction, [unseen for unseen, _ in splits], chosen))

    shared = [candidate(ids, None) for ids in result.ranked[0]]
    distinct = [[candidate(ids, chosen) for ids in runs] for chosen, runs in enumerate(result.ranked[1:])]
    return Candidates(shared, distinct, True, result.steps_done, result.was_stopped)


def _start(
    sets: Sequence[Array], vocabulary: Vocabulary, encoder: TokenEncoder, settings: PezSettings
) -> tuple[Indices, Indices] | None:
    """The first tokens, [restarts, concepts, tokens], and all that are a word by themselves. None if too few are.

    The shared concept starts from the words nearest to every set, and a distinct one from those nearest to its set's
    difference from the others.
    """
    words = np.flatnonzero(vocabulary.is_allowed & ~vocabulary.is_broad)
    tokens = {int(word): ids[0] for word in words if len(ids := encoder.tokenize(vocabulary.words[word].label)) == 1}
    if len(tokens) < max(_MIN_WORDS, count := settings.restarts * settings.tokens):
        return None
    scores = np.stack([images.mean(0) for images in sets]) @ vocabulary.directions[list(tokens)].T  # [sets, words]
    choices = np.array(list(tokens.values()))
    best = choices[np.argsort(-np.vstack([scores.min(0), scores - scores.mean(0)]), kind="stable")[:, :count]]
    return best.reshape(len(best), settings.restarts, -1).swapaxes(0, 1), np.unique(choices)


def with_probability_seen(found: Candidates, sets: Sequence[Array], namer: Namer) -> Candidates:
    """Each label is a guess, and its confidence comes from the probability that its sets show it at all."""

    def rated(ranked: list[Candidate], showing: Sequence[Array]) -> list[Candidate]:
        predictions = namer.predictions(showing, [candidate.label for candidate in ranked])
        probabilities = [min(map(predicted.seen_in, range(len(showing)))) for predicted in predictions]
        return [
            replace(entry, confidence=as_guess(probability))
            for entry, probability in zip(ranked, probabilities, strict=True)
        ]

    distinct = [rated(ranked, [images]) for ranked, images in zip(found.distinct, sets, strict=True)]
    return replace(found, shared=rated(found.shared, sets), distinct=distinct)
