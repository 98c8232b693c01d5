"""Groups of alike images, found without knowing which image is in which set."""

from collections.abc import Iterator

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.stats.ridge import Ridge

LEAST_MEMBERS = 5
PENALTY = 0.3
_LEAST_SHARE = 0.01
_WORD_SEEDS = 120
_ROUNDS = 3
_MOST_OVERLAP = 0.8  # Jaccard's, between two groups that are both kept
_MOST_GROUPS = 80
_MOST_PIECES = 6


def find_clusters(embeddings: Array, directions: Array) -> Mask:
    """[groups, images], the clearest first. `directions` is [words, width]."""
    least = max(LEAST_MEMBERS, _LEAST_SHARE * len(embeddings))
    groups = np.array([*_branches(embeddings, least), *_word_tails(embeddings @ directions.T)], bool)
    ridge, clarity = Ridge(embeddings, PENALTY), np.zeros(len(groups))
    for _ in range(_ROUNDS):
        sizes = groups.sum(1)
        groups = groups[(sizes >= least) & (sizes <= len(embeddings) - least)]
        scores = ridge.fit(groups.astype(np.float32))[2]
        inside, outside = (np.mean(scores, 1, where=side, keepdims=True) for side in (groups, ~groups))
        clarity = (inside - outside)[:, 0] / (np.std(scores - np.where(groups, inside, outside), axis=1) + 1e-6)
        groups = scores > (inside + outside) / 2
    kept: list[Mask] = []
    for group in groups[np.argsort(-clarity, kind="stable")]:
        is_new = all(np.sum(group & other) <= _MOST_OVERLAP * np.sum(group | other) for other in kept)
        if is_new and group.sum() >= least and len(kept) < _MOST_GROUPS:
            kept.append(group)
    return np.array(kept, bool).reshape(-1, len(embeddings))


def branches(rows: Array, least: int) -> list[Mask]:
    """Ward's tree, cut into a few branches of at least so many rows. A smaller twig stays with its branch."""
    nodes, pieces = list(_branches(rows, least)), [np.ones(len(rows), bool)]
    for node in nodes:
        home = next((place for place, piece in enumerate(pieces) if piece[node].all()), None)
        if (
            home is not None
            and len(pieces) < _MOST_PIECES
            and np.sum(pieces[home] & ~node) >= max(least, len(rows) / 12)
        ):
            pieces[home : home + 1] = pieces[home] & ~node, node
    return pieces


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
