"""Stage 1 by either method, in one form: labelled directions in the embedding space, with their evidence."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.discovery.profile import profile
from discod.discovery.search import LIST_LENGTH, search
from discod.discovery.subgroups import Subgroup, find_subgroups, name_subgroup
from discod.progress import Progress
from discod.records.comparison import Tokens
from discod.settings import PezSettings
from discod.stats.auc import separation_along
from discod.stats.folds import folds
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary

if TYPE_CHECKING:
    from discod.encoders.pretrained import PretrainedEncoder

log = logging.getLogger("discod")

_PEZ_HOLDS_OUT_FROM = 8  # images in a set; smaller sets have none to spare
_TOKENS_SHOWN_ABOVE = 0.99  # an image shows PEZ's tokens if they fit it better than this share of the vocabulary
_LEAST_COVERAGE = 0.5
_WHOLE_SEPARATION = 0.85  # a word below it is not true of the whole set, and goes after its parts
_LEAST_BESIDE_PARTS = 0.6


@dataclass(frozen=True, eq=False)
class Candidate:
    label: str
    kind: str
    direction: Array  # [width], unit; an image's score is its cosine with this
    coverage: list[float]
    separation: float | None = None
    stability: float | None = None
    tokens: Tokens | None = None
    subgroup: Subgroup | None = None


@dataclass(frozen=True)
class Candidates:
    shared: list[Candidate]
    distinct: list[list[Candidate]]
    shared_is_notable: bool
    steps_done: int | None = None


def candidates_by_search(
    sets: Sequence[Array],
    vocabulary: Vocabulary,
    generator: np.random.Generator,
    units: Sequence[Indices] | None = None,
    may_have_parts: Collection[int] = (),
) -> Candidates:
    found = search(sets, vocabulary)
    coverage = np.stack([profile(images, vocabulary).shown.mean(0) for images in sets])
    trials = [(search(seen, vocabulary).distinct, unseen) for seen, unseen in folds(sets, generator, units)]

    def idea(index: int) -> Candidate:
        word = vocabulary.words[index]
        return Candidate(word.label, word.kind, unit(vocabulary.directions[index]), coverage[:, index].tolist())

    def judged(own: int, rank: int, index: int) -> Candidate:
        # The final words saw every image, so they cannot be judged fairly themselves. Each fold chooses anew
        # without some images, and its word at the same rank is judged on those.
        separations = [
            separation_along(vocabulary.directions[lists[own][rank]], unseen, own)
            for lists, unseen in trials
            if rank < len(lists[own])
        ]
        returns = [any(same_meaning(index, other, vocabulary) for other in lists[own]) for lists, _ in trials]
        return replace(idea(index), separation=_mean(separations), stability=_mean(returns))

    distinct = [[judged(own, *ranked) for ranked in enumerate(words)] for own, words in enumerate(found.distinct)]
    for own in may_have_parts:
        whole = dict(zip(found.distinct[own], distinct[own], strict=True))
        ranked = {word: one for word, one in whole.items() if (one.separation or 0) >= _WHOLE_SEPARATION}
        for part in find_subgroups(sets, own, unit(vocabulary.directions[vocabulary.answers])):
            for rank, word in enumerate(name_subgroup(part, sets, own, vocabulary, list(ranked))):
                named = replace(idea(word), coverage=part.shares, subgroup=part)
                if rank == 0:
                    ranked[word] = named
                elif word in whole:  # the whole set's search found it too, so it is another name for this part
                    whole[word] = named
        rest = [one for word, one in whole.items() if not any(same_meaning(word, kept, vocabulary) for kept in ranked)]
        if any(one.subgroup for one in ranked.values()):
            rest = [one for one in rest if one.subgroup or (one.separation or 0) >= _LEAST_BESIDE_PARTS]
        ideas = [*ranked.values(), *rest]
        distinct[own] = [one for place, one in enumerate(ideas) if place < LIST_LENGTH or one.subgroup]
    return Candidates([idea(index) for index in found.shared], distinct, found.shared_is_notable)


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def candidates_by_pez(
    sets: Sequence[Array],
    vocabulary: Vocabulary,
    encoder: "PretrainedEncoder",
    settings: PezSettings,
    generator: np.random.Generator,
    progress: Progress,
) -> Candidates:
    from discod.discovery.pez import pez

    # PEZ is too slow to repeat in folds, so a quarter of the images is kept from it once.
    can_hold_out = min(map(len, sets)) >= _PEZ_HOLDS_OUT_FROM
    parts = [np.split(generator.permutation(rows), [len(rows) // 4 if can_hold_out else 0]) for rows in sets]
    result = pez([seen for _, seen in parts], encoder, settings, int(generator.integers(2**31)), progress)
    if result.steps_done < settings.steps:
        log.warning("PEZ was stopped after %d of %d steps; keeping the best so far.", result.steps_done, settings.steps)
    bars = [np.quantile(images @ vocabulary.embeddings.T, _TOKENS_SHOWN_ABOVE, axis=1) for images in sets]

    def idea(ids: tuple[int, ...]) -> Candidate:
        embedding = encoder.embed_token_vectors([encoder.token_table[list(ids)]])[0].cpu().numpy()
        coverage = [float(np.mean(images @ embedding >= bar)) for images, bar in zip(sets, bars, strict=True)]
        label = " ".join(map(encoder.token_text, ids))
        tokens = Tokens(list(ids), encoder.files.name, encoder.token_pieces(ids))
        return Candidate(label, "tokens", unit(embedding - vocabulary.centre), coverage, tokens=tokens)

    def judged(found: Candidate, own: int) -> Candidate:
        if not can_hold_out:
            return found
        return replace(found, separation=separation_along(found.direction, [rows for rows, _ in parts], own))

    shared, *distinct = ([idea(ids) for ids in runs] for runs in result.ranked)
    distinct = [[judged(found, own) for found in ideas] for own, ideas in enumerate(distinct)]
    return Candidates(shared, distinct, min(shared[0].coverage) >= _LEAST_COVERAGE, result.steps_done)
