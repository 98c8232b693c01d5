"""Split images into groups by the concepts found, with no group label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.bias.classified import Classified
from discod.bias.confusions import Clue, Confusion

MAX_SPLITS = 3
_SAME_SPLIT = 0.5  # the correlation above which two concepts split the images alike
_COMPONENTS = (3, 8)
_REFINEMENTS = 3
_CUTS = 100
_CLEARLY_BETTER = 1.25
_CHANCE_GAIN = 5.0  # in chi-squared: what the best of many cuts gains by luck
_SHRINKAGE = 10.0


@dataclass(frozen=True, eq=False)
class ConceptSplit:
    """An image has the concept if its cosine with `direction` is above `threshold`."""

    names: tuple[str, str]  # without it, with it
    direction: Array
    threshold: float

    def has(self, embeddings: Array) -> Mask:
        return embeddings @ self.direction > self.threshold


def split_by(clue: Clue, confusion: Confusion) -> ConceptSplit:
    """Of the candidate splits that agree with the word, the one that marks the mistakes best."""
    images = confusion.surroundings
    scores = images.embeddings @ clue.direction
    seeds = [seed * (-1 if clue.absent else 1) for seed in _main_shifts(confusion)]
    plain, *others = _candidates([clue.direction, *seeds], images)
    agreeing = [split for split in others if _correlation(split.has(images.embeddings), scores) > _SAME_SPLIT]
    return replace(_most_telling([plain, *agreeing], images), names=(clue.negation, clue.word))


def failing_subgroup(seeds: Sequence[Array], confusion: Confusion) -> Mask:
    """Which images of the confusion's surroundings lie on the side of the best split where the class fails."""
    images = confusion.surroundings
    has = _most_telling(_candidates([*seeds, *_main_shifts(confusion)], images), images).has(images.embeddings)
    in_class = images.labels == confusion.truth
    return has if _correlation(has[in_class], images.wrong[in_class]) >= 0 else ~has


def distinct_splits(splits: Sequence[ConceptSplit], embeddings: Array) -> list[ConceptSplit]:
    """Concepts that mirror each other, as water and forest may, become the two sides of one split."""
    kept: list[ConceptSplit] = []
    for split in splits:
        agreement = [_correlation(split.has(embeddings), other.has(embeddings)) for other in kept]
        alike = next((position for position, value in enumerate(agreement) if abs(value) > _SAME_SPLIT), None)
        if alike is None:
            kept += [split] * (len(kept) < MAX_SPLITS)
        elif agreement[alike] < 0 and kept[alike].names[0].endswith(f" {kept[alike].names[1]}"):
            kept[alike] = replace(kept[alike], names=(split.names[1], kept[alike].names[1]))
    return kept


def sides_of(splits: Sequence[ConceptSplit], embeddings: Array) -> Array:
    """[images, splits]: 1 where the image has the concept."""
    return np.array([split.has(embeddings) for split in splits], np.float32).reshape(len(splits), len(embeddings)).T


def found_groups(splits: Sequence[ConceptSplit], embeddings: Array) -> list[str]:
    rows = sides_of(splits, embeddings).astype(int).tolist()
    return [", ".join(split.names[side] for split, side in zip(splits, row, strict=True)) for row in rows]


def cells_of(labels: Indices, sides: Array) -> Indices:
    """A number for each pairing of a class with a found group."""
    return np.unique(np.column_stack([labels, sides]), axis=0, return_inverse=True)[1]


def _main_shifts(confusion: Confusion) -> list[Array]:
    """How the mistakes differ, along the few ways in which the classes' images vary most.

    A shift over all dimensions would set apart any mistakes, even random ones.
    """
    images = confusion.surroundings
    within = images.embeddings.copy()
    for label in np.unique(images.labels):
        within[images.labels == label] -= within[images.labels == label].mean(0)
    if len(within) < within.shape[1]:
        components = unit(np.linalg.eigh(within @ within.T)[1].T[::-1] @ within)
    else:
        components = np.linalg.eigh(within.T @ within)[1].T[::-1]
    towards_other = (images.predictions == confusion.taken_for) @ within
    return [unit(components[:count].T @ (components[:count] @ towards_other)) for count in _COMPONENTS]


def _candidates(seeds: Sequence[Array], images: Classified) -> list[ConceptSplit]:
    """The split along each seed, then sharper ones: the discriminant between the sides of the one before."""
    candidates = []
    for seed in seeds:
        candidates.append(_along(seed, images))
        for _ in range(_REFINEMENTS):
            if (direction := _discriminant(candidates[-1].has(images.embeddings), images)) is not None:
                candidates.append(_along(direction, images))
    return candidates


def _most_telling(splits: Sequence[ConceptSplit], images: Classified) -> ConceptSplit:
    sides = np.array([split.has(images.embeddings) for split in splits])
    return splits[int(np.argmax(_association(sides, images)))]


def _correlation(first: Array | Mask, second: Array | Mask) -> float:
    return float(unit(first - first.mean()) @ unit(second - second.mean()))


def _along(direction: Array, images: Classified) -> ConceptSplit:
    """Cut where the scores fall into two clusters (Otsu), unless another cut marks the mistakes clearly better."""
    scores = images.embeddings @ direction
    ranked = np.sort(scores)
    # Cuts lie midway between images. The widest gaps are always tried, as a cut near a cluster misplaces new images.
    evenly = np.linspace(0, len(ranked) - 2, _CUTS).astype(int)
    after = np.union1d(evenly, np.argsort(np.diff(ranked))[-_CUTS // 10 :])
    cuts = (ranked[after] + ranked[after + 1]) / 2
    above = scores > cuts[:, None]  # [cuts, images]
    between = (above @ (scores - scores.mean())) ** 2 / np.maximum(above.var(1), 1e-9)
    association = _association(above, images)
    natural, telling = np.argmax(between), np.argmax(association)
    cut = telling if association[telling] > _CLEARLY_BETTER * association[natural] + _CHANCE_GAIN else natural
    return ConceptSplit(("", ""), direction, float(cuts[cut]))


def _association(above: Mask, images: Classified) -> Array:
    """For each row of [cuts, images], the chi-squared between side and mistake, summed over the classes."""
    total = np.zeros(len(above))
    for label in np.unique(images.labels):
        sides, wrong = above[:, images.labels == label], images.wrong[images.labels == label]
        total += len(wrong) * (unit(sides - sides.mean(1, keepdims=True)) @ unit(wrong - wrong.mean())) ** 2
    return total


def _discriminant(has: Mask, images: Classified) -> Array | None:
    """Fisher's direction between the two sides, blind to the class, or None if no class is on both sides."""
    design = np.column_stack([images.labels[:, None] == np.unique(images.labels), has]).astype(np.float32)
    effects, _, rank, _ = np.linalg.lstsq(design, images.embeddings)
    if rank < design.shape[1]:
        return None
    within = images.embeddings - has[:, None] * effects[-1]
    within -= within.mean(0)
    ridge = _SHRINKAGE * np.sum(within**2) / within.shape[1] + 1e-9
    if len(within) < within.shape[1]:  # Woodbury's identity gives the same direction from the smaller system
        explained = np.linalg.solve(within @ within.T + ridge * np.eye(len(within)), within @ effects[-1]) @ within
        return unit(effects[-1] - explained).astype(np.float32)
    return unit(np.linalg.solve(within.T @ within + ridge * np.eye(within.shape[1]), effects[-1])).astype(np.float32)
