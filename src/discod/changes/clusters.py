"""Groups of alike images, found without knowing which image is in which set."""

from collections.abc import Iterator, Sequence

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.stats.ridge import Ridge

MIN_MEMBERS = 5
PENALTY = 0.3
_WORD_SEEDS = 120
_ROUNDS = 3
_MAX_OVERLAP = 0.8  # Jaccard's, between two groups that are both kept
_MAX_OF_A_SIZE = 20  # groups, within a factor of two; or many small ones would crowd out the large


def find_clusters(features: Array, directions: Array, seeds: Sequence[Mask]) -> Mask:
    """[groups, images], the clearest first. `directions` is [words, width], for the first columns of `features`."""
    by_words = _word_tails(features[:, : directions.shape[1]] @ directions.T)
    groups = np.array([*_branches(features, MIN_MEMBERS), *by_words, *seeds], bool)
    ridge = Ridge(features, PENALTY)
    for _ in range(_ROUNDS):
        sizes = groups.sum(1)
        groups = groups[(sizes >= MIN_MEMBERS) & (sizes <= len(features) - MIN_MEMBERS)]
        scores = ridge.fit(groups.astype(np.float32))[2]
        inside, outside = (np.mean(scores, 1, where=side, keepdims=True) for side in (groups, ~groups))
        clarity = (inside - outside)[:, 0] / (np.std(scores - np.where(groups, inside, outside), axis=1) + 1e-6)
        groups = scores > (inside + outside) / 2
    groups, sizes = groups[order := np.argsort(-clarity, kind="stable")], groups.sum(1)[order]
    both, octaves = groups.astype(np.float32) @ groups.T.astype(np.float32), np.log2(sizes + 0.5).astype(int)
    is_alike, kept = both > _MAX_OVERLAP * (sizes[:, None] + sizes - both), list[int]()
    for group in np.flatnonzero((sizes >= MIN_MEMBERS) & (sizes <= len(features) - MIN_MEMBERS)).tolist():
        if not is_alike[group, kept].any() and np.sum(octaves[kept] == octaves[group]) < _MAX_OF_A_SIZE:
            kept.append(group)
    return groups[kept]


def _branches(embeddings: Array, least: float) -> Iterator[Mask]:
    """Of Ward's tree, from the top."""
    from scipy.cluster.hierarchy import linkage  # slow to import, and small sets do without
    from scipy.spatial.distance import squareform

    rows, count = unit(embeddings), len(embeddings)
    merges = linkage(squareform(np.sqrt(np.maximum(2 - 2 * rows @ rows.T, 0)), checks=False), "ward")
    members = [[image] for image in range(count)]
    for first, second in merges[:, :2].astype(int):
        members.append(members[first] + members[second])
    return (np.isin(np.arange(count), branch) for branch in members[-2::-1] if len(branch) >= least)


def _word_tails(scores: Array) -> Mask:
    """For the words whose scores fall most clearly into two clusters, the images of the higher. Otsu's method."""
    count = len(scores)
    ranked = -np.sort(scores.mean(0) - scores, axis=0)  # [images, words], centred, falling
    sizes = np.arange(1, count // 2 + 1)[:, None]
    explained = ranked.cumsum(0)[: len(sizes)] ** 2 / (sizes * (count - sizes)) / (ranked.var(0) + 1e-12)
    # A normal distribution's tail explains some variance too, and the more the larger it is.
    lead = explained - np.median(explained, axis=1, keepdims=True)
    words = np.argsort(-lead.max(0), kind="stable")[:_WORD_SEEDS]
    return (scores[:, words] - scores.mean(0)[words] >= ranked[lead.argmax(0)[words], words]).T
