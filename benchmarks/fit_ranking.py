"""Fit the weights in discod/discovery/ranking.py, and score each source of pairs with weights fitted without it.

python benchmarks/fit_ranking.py ../shared/pairs/pairs.jsonl [MORE.jsonl ...] [--encoder MODEL]
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from discod.discovery.profile import profile
from discod.discovery.ranking import distinct_measures, shared_measures
from discod.discovery.search import search
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.evaluation.pairs import Pair, is_right, read_pairs, score_labels
from discod.inputs.find import find_images
from discod.settings import DEFAULT_MODEL
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.table import Vocabulary

PENALTY = 0.1
Question = tuple[dict[str, np.ndarray], np.ndarray]  # each word's measures, and which words are right


def questions(pair: Pair, sets: list[np.ndarray], vocabulary: Vocabulary) -> list[Question]:
    a, b = (profile(images, vocabulary) for images in sets)
    measures = (
        shared_measures([a, b], vocabulary),
        distinct_measures(a, [b], vocabulary),
        distinct_measures(b, [a], vocabulary),
    )
    return [
        (own, np.array([is_right(word.label, pair.accepted, role) for word in vocabulary.words]))
        for role, own in enumerate(measures)
    ]


def fit(examples: list[Question]) -> dict[str, float]:
    """Maximise the probability that a softmax over the whole vocabulary gives to the right words."""
    answerable = [(measures, right) for measures, right in examples if right.any()]
    measures = np.array([np.stack(list(own.values()), axis=1) for own, _ in answerable])  # [questions, words, measures]
    right = np.array([right for _, right in answerable])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = measures @ weights
        right_scores = np.where(right, scores, -np.inf)
        slope = np.tensordot(softmax(scores, axis=1) - softmax(right_scores, axis=1), measures, axes=2)
        misfit = np.sum(logsumexp(scores, axis=1) - logsumexp(right_scores, axis=1))
        return misfit + PENALTY * weights @ weights, slope + 2 * PENALTY * weights

    best = minimize(loss, np.zeros(measures.shape[2]), jac=True, method="L-BFGS-B", tol=1e-6).x
    return dict(zip(examples[0][0], best.round(1).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--encoder", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    encoder = open_encoder(arguments.encoder)
    vocabulary = load_vocabulary(encoder)
    files = {file: read_pairs(file) for file in arguments.files}
    pairs = [pair for own in files.values() for pair in own]
    sets = {
        pair: [embed_set(find_images(folder, "set"), encoder).embeddings for folder in pair.folders] for pair in pairs
    }
    asked = {pair: questions(pair, sets[pair], vocabulary) for pair in pairs}

    def fit_without(source: str | None) -> tuple[dict[str, float], dict[str, float]]:
        kept = [asked[pair] for pair in pairs if pair.source != source]
        return fit([own[0] for own in kept]), fit([question for own in kept for question in own[1:]])

    weights = {source: fit_without(source) for source in {pair.source for pair in pairs}}

    def labels(pair: Pair) -> list[list[str]]:
        found = search(sets[pair], vocabulary, *weights[pair.source])
        return [[vocabulary.words[index].label for index in ranked] for ranked in (found.shared, *found.distinct)]

    for file, own in files.items():
        scores = score_labels(own, [labels(pair) for pair in own])
        for name, figures in {str(file): scores, **scores["sources"]}.items():
            print(f"top-1 {figures['top1']:.3f}  top-3 {figures['top3']:.3f}  {name}")
    print("SHARED_WEIGHTS: Weights = {}\nDISTINCT_WEIGHTS: Weights = {}".format(*fit_without(None)))


if __name__ == "__main__":
    main()
