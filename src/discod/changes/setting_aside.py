"""What `--ignore` and `--about` do to the differences themselves, beyond hiding words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.changes.groups import MAX_PARTIAL, Pool
from discod.changes.names import NamedGroup, name_group
from discod.changes.samples import Samples
from discod.curation.traits import TRAITS
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.stats.auc import separation, set_and_rest
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.steering import Steering

_EXPLAINING_SEPARATION = 0.8
_RELATED_COSINE = 0.35  # a word this near to an ignored difference is another name for it
_MAX_AXES = 12


@dataclass(frozen=True)
class Remainder:
    samples: Samples
    namer: Namer
    groups: list[NamedGroup]
    needs_a_word: bool  # whether a difference of whole sets counts only if a word for it is left
    notes: list[str]


def set_aside(samples: Samples, pool: Pool, named: list[NamedGroup], namer: Namer, steering: Steering) -> Remainder:
    """`named` has its words from `namer`, from which nothing is hidden."""
    if not steering:
        return Remainder(samples, namer, named, False, [])
    free = namer.book
    book, ignored = steering.applied_to(free), steering.ignored(free)
    hidden = {word.label for word, is_hidden in zip(free.vocabulary.words, ignored, strict=True) if is_hidden}

    def explains(inside: Array, outside: Array) -> bool:
        """Whether an ignored idea is seen in these images, and sets them apart."""
        directions = free.vocabulary.directions
        if not len(words := np.flatnonzero(ignored)):
            return False
        best = words[np.argsort(directions[words] @ (outside.mean(0) - inside.mean(0)))[:3]]
        tallies = namer.tallies([inside], [free.vocabulary.words[word].label for word in best])
        apart = np.array([separation(inside @ direction, outside @ direction) for direction in directions[best]])
        return bool(
            (np.array([tally.seen_in(0) > LIKELY for tally in tallies]) & (apart >= _EXPLAINING_SEPARATION)).any()
        )

    kept, aside = list[NamedGroup](), list[NamedGroup]()
    for entry in named:
        if entry.group.trait is not None:
            trait = TRAITS[entry.group.trait]
            (kept if steering.allows(f"{trait.label} {trait.words}") else aside).append(entry)
        elif entry.group.shares(pool)[0] > MAX_PARTIAL:
            continue  # the search of the whole sets names these again
        elif entry.label in hidden or explains(*(pool.embeddings[side] for side in entry.group.sides(pool))):
            aside.append(entry)
        else:
            renamed = name_group(entry.group, pool, replace(namer, book=book))
            is_kept = not steering.about or (renamed.confidence or 0) >= LIKELY
            (kept if is_kept else aside).append(renamed if is_kept else entry)
    partial = [entry.group.members for entry in aside if entry.group.shares(pool)[0] <= MAX_PARTIAL]
    samples = _without(samples, pool, np.any(partial, axis=0)) if partial else samples
    sets = samples.embeddings
    is_explained = len(partial) < len(aside) or any(explains(*set_and_rest(sets, n)) for n in range(len(sets)))
    if is_explained and ignored.any():
        samples, book = _projected(samples, free, ignored), _without_related(book, ignored)
    labels = ", ".join(dict.fromkeys(f'"{entry.label}"' for entry in aside))
    notes = [f"Set aside, as you asked: {labels}."] if aside else []
    return Remainder(samples, replace(namer, book=book), kept, is_explained or bool(steering.about), notes)


def _without(samples: Samples, pool: Pool, unwanted: Mask) -> Samples:
    """The pool's other images, unless a set would be left with none."""
    wanted = (pool.positions[~unwanted & (pool.sets == position)] for position in range(len(samples.sets)))
    kept = [np.flatnonzero(np.isin(sample.positions, rows)) for sample, rows in zip(samples.sets, wanted, strict=True)]
    if not all(map(len, kept)):
        return samples
    sets = [
        replace(sample, positions=sample.positions[rows], embeddings=sample.embeddings[rows])
        for sample, rows in zip(samples.sets, kept, strict=True)
    ]
    units = samples.units and [numbers[rows] for numbers, rows in zip(samples.units, kept, strict=True)]
    return replace(samples, sets=sets, units=units)


def _projected(samples: Samples, book: Phrasebook, ignored: Mask) -> Samples:
    """With every image at the mean along the ignored words' main axes."""
    axes = np.linalg.svd(book.vocabulary.directions[ignored], full_matrices=False)[2][:_MAX_AXES]
    mean = np.concatenate(samples.embeddings).mean(0)
    flattened: Sequence[Array] = [rows - (rows - mean) @ axes.T @ axes for rows in samples.embeddings]
    return replace(
        samples, sets=[replace(old, embeddings=new) for old, new in zip(samples.sets, flattened, strict=True)]
    )


def _without_related(book: Phrasebook, ignored: Mask) -> Phrasebook:
    vocabulary = book.vocabulary
    directions = unit(vocabulary.directions)
    core = ignored & vocabulary.is_core
    nearest = (directions @ directions[core if core.any() else ignored][:200].T).max(1)
    is_related = (nearest > _RELATED_COSINE) & ~vocabulary.is_users
    return (
        replace(book, vocabulary=vocabulary.excluding(is_related))
        if (vocabulary.is_allowed & ~is_related).any()
        else book
    )
