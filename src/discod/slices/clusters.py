"""Clusters of alike images, as slices."""

from collections.abc import Iterator

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.slices.population import Population
from discod.slices.slice import CLUSTER, Slice, Source
from discod.stats.ridge import Ridge
from discod.vocabulary.phrasebook import Phrasebook

_MIN_IMAGES, _MIN_MEMBERS = 30, 5
_MAX_CLUSTERED, _NOVEL = 3000, 600  # images; and how many of those are chosen for being unlike the others
_MAX_SHARE = 0.6  # a larger cluster is only what the others leave
_PENALTY = 0.3
_WORD_SEEDS = 120
_ROUNDS = 3
_MAX_OVERLAP = 0.8  # the Jaccard index of two clusters that are both kept
_MAX_OF_A_SIZE = 20  # clusters, within a factor of two; or many small ones would crowd out the large


def by_clusters(population: Population, book: Phrasebook) -> list[Slice]:
    """Return clusters of every size. A large population's are found in a sample, and a linear probe extends each."""
    if len(population) < _MIN_IMAGES:
        return []
    rows = _sample(population)
    embeddings = population.embeddings(rows)
    clusters = find_clusters(embeddings, book.test_directions([embeddings]))
    members = np.zeros((len(clusters), len(population)), bool)
    if len(clusters) and len(rows) < len(population):
        weights, offsets, held_out = Ridge(embeddings, _PENALTY).fit(clusters.astype(np.float32))
        pairs = zip(held_out, clusters, strict=True)
        cuts = np.array([(np.median(scores[own]) + np.median(scores[~own])) / 2 for scores, own in pairs]) - offsets
        for chunk in population.chunks():
            members[:, chunk] = (population.embeddings(chunk) @ weights.T > cuts).T
    members[:, rows] = clusters
    return [Slice(Source.CLUSTER, "", CLUSTER, mask) for mask in members if mask.mean() <= _MAX_SHARE]


def _sample(population: Population) -> Indices:
    """A random sample would miss a rare kind of image, so the images that its main axes describe worst are added."""
    if len(population) <= _MAX_CLUSTERED:
        return population.sample(_MAX_CLUSTERED)
    rows = population.sample(_MAX_CLUSTERED - _NOVEL)
    sampled = population.embeddings(rows)
    centre, (variances, axes) = sampled.mean(0), np.linalg.eigh(np.cov(sampled.T))
    whitening = (axes / np.sqrt(variances + variances.mean())).astype(np.float32)
    chunks = ((population.embeddings(chunk) - centre) @ whitening for chunk in population.chunks())
    distances = np.concatenate([np.linalg.norm(chunk, axis=1) for chunk in chunks])  # Mahalanobis'
    distances[rows] = 0
    return np.concatenate([rows, np.lexsort([population.keys, -distances])[:_NOVEL]])


def find_clusters(features: Array, directions: Array) -> Mask:
    """Return [clusters, images], the clearest first. `directions` is [words, width].

    The seeds are the branches of Ward's tree and the high scorers of words. Ridge regression sharpens them.
    """
    by_words = _word_tails(features @ directions.T)
    groups = np.array([*_branches(features, _MIN_MEMBERS), *by_words], bool)
    ridge = Ridge(features, _PENALTY)
    for _ in range(_ROUNDS):
        sizes = groups.sum(1)
        groups = groups[(sizes >= _MIN_MEMBERS) & (sizes <= len(features) - _MIN_MEMBERS)]
        scores = ridge.fit(groups.astype(np.float32))[2]
        inside, outside = (np.mean(scores, 1, where=side, keepdims=True) for side in (groups, ~groups))
        clarity = (inside - outside)[:, 0] / (np.std(scores - np.where(groups, inside, outside), axis=1) + 1e-6)
        groups = scores > (inside + outside) / 2
    groups, sizes = groups[order := np.argsort(-clarity, kind="stable")], groups.sum(1)[order]
    both, octaves = groups.astype(np.float32) @ groups.T.astype(np.float32), np.log2(sizes + 0.5).astype(int)
    is_alike, kept = both > _MAX_OVERLAP * (sizes[:, None] + sizes - both), list[int]()
    for group in np.flatnonzero((sizes >= _MIN_MEMBERS) & (sizes <= len(features) - _MIN_MEMBERS)).tolist():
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
