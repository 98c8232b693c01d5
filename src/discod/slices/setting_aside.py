"""What `--ignore` and `--about` do to the differences themselves, beyond hiding words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.curation.pixel_statistics import words_of_statistic
from discod.naming.namer import Namer
from discod.settings import LIKELY
from discod.slices.phrases import Phrases
from discod.slices.samples import Samples
from discod.slices.select import MAX_PARTIAL
from discod.slices.slice import Selected
from discod.stats.auc import separation, set_and_rest
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.steering import Steering

_EXPLAINING_SEPARATION = 0.8
_RELATED_COSINE = 0.35  # a word this near to an ignored difference is another name for it
_MAX_AXES = 12
_COMPARED = 500  # images of a change, and of the others


@dataclass(frozen=True)
class Remainder:
    samples: Samples
    namer: Namer
    changes: list[Selected]
    needs_a_word: bool  # whether a difference of whole sets counts only if a word for it is left
    notes: list[str]


def set_aside(samples: Samples, phrases: Phrases, changes: list[Selected], steering: Steering) -> Remainder:
    """The changes have their words from `phrases`, from which nothing is hidden."""
    namer, population = phrases.namer, phrases.population
    if not steering:
        return Remainder(samples, namer, changes, False, [])
    free = namer.book
    book, ignored = steering.applied_to(free), steering.ignored(free)
    hidden = {word.label for word, is_hidden in zip(free.vocabulary.words, ignored, strict=True) if is_hidden}

    def explains(inside: Array, outside: Array) -> bool:
        """Whether an ignored idea is seen in these images, and sets them apart."""
        directions = free.vocabulary.directions
        if not len(words := np.flatnonzero(ignored)):
            return False
        best = words[np.argsort(directions[words] @ (outside.mean(0) - inside.mean(0)))[:3]]
        predictions = namer.predictions([inside], [free.vocabulary.words[word].label for word in best])
        apart = np.array([separation(inside @ direction, outside @ direction) for direction in directions[best]])
        return bool(
            (
                np.array([predicted.seen_in(0) > LIKELY for predicted in predictions])
                & (apart >= _EXPLAINING_SEPARATION)
            ).any()
        )

    def embeddings_of(chosen: Mask) -> Array:
        return population.embeddings(population.sample(_COMPARED, np.flatnonzero(chosen)))

    kept, aside = list[Selected](), list[Selected]()
    allowed = {
        word.label for word, is_in in zip(book.vocabulary.words, book.vocabulary.is_allowed, strict=True) if is_in
    }
    for change in changes:
        found = change.slice
        if found.source.is_measured:
            words = words_of_statistic(found.word)
            (kept if steering.allows(f"{found.word} {words}") else aside).append(change)
        elif change.share > MAX_PARTIAL:
            continue  # the search of the whole sets names these again
        elif found.word in hidden or explains(embeddings_of(found.members), embeddings_of(~found.members)):
            aside.append(change)
        elif not steering.about or found.word in allowed:
            kept.append(change)
        elif (renamed := replace(phrases, namer=replace(namer, book=book)).name(found)) and renamed.word in allowed:
            inside = population.owners == change.contrast
            shares = (float(renamed.members[side].mean()) for side in (inside, ~inside))
            kept.append(Selected(renamed, change.contrast, change.p_value, *shares))
        else:
            aside.append(change)
    partial = [change.slice.members for change in aside if change.share <= MAX_PARTIAL]
    samples = _without(samples, population.split(np.any(partial, axis=0))) if partial else samples
    sets = samples.embeddings
    is_explained = len(partial) < len(aside) or any(explains(*set_and_rest(sets, n)) for n in range(len(sets)))
    if is_explained and ignored.any():
        samples, book = _projected(samples, free, ignored), _without_related(book, ignored)
    labels = ", ".join(
        dict.fromkeys(
            f'"{change.slice.label}"' if change.slice.word else "a group of similar images" for change in aside
        )
    )
    notes = [f"Set aside, as you asked: {labels}."] if aside else []
    return Remainder(samples, replace(namer, book=book), kept, is_explained or bool(steering.about), notes)


def _without(samples: Samples, unwanted: Sequence[Mask]) -> Samples:
    """Return the other sampled images, unless a set would be left with none."""
    kept = [np.flatnonzero(~of_set[sample.positions]) for sample, of_set in zip(samples.sets, unwanted, strict=True)]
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
