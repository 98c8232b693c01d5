"""Companions: words for what a picture shows besides its subject. docs/personalize.md explains the rule."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.captions.backdrop import plain_backdrop
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.inputs.decode import decode
from discod.inputs.embedded import EmbeddedSet
from discod.progress import Progress, counting
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import USUAL


@dataclass(frozen=True)
class Question:
    """One thing that a caption may name, such as the place."""

    kinds: tuple[str, ...]  # of the vocabulary's words
    tried: int  # how many of the words that fit the picture best are tested
    kept: int  # how many may go into the caption
    min_fit: float  # the cosine with the word's direction
    min_gain: float  # how much better the subject's caption fits once the word is added
    needs_life: bool = False  # a toy car is not "driving"


# No question asks for an object, colour, material or shape: those are the subject.
QUESTIONS = (
    Question(("place", "background"), 6, 2, 0.10, 0.012),
    Question(("action",), 2, 1, 0.115, 0.0, needs_life=True),
    Question(("mood",), 1, 1, 0.10, 0.0, needs_life=True),
    Question(("lighting", "weather"), 2, 1, 0.105, 0.018),
)
_CLEAR_GAIN, _CLEAR_GAIN_FIT = 0.028, 0.08  # so large a gain makes up for a weaker fit
_BACKDROP = " background"


def find_companions(
    images: EmbeddedSet, vocabulary: Vocabulary, encoder: Encoder, found: Collection[str], progress: Progress
) -> list[list[str]]:
    """Each picture's words. Those `found` by a comparison are always tried."""
    fits = images.embeddings @ (vocabulary.directions / vocabulary.lengths[:, None]).T
    affinity = images.embeddings.mean(0) @ vocabulary.directions.T
    best = int(np.argmax(np.where(vocabulary.is_subject, affinity, -np.inf)))
    subject, *wider = (vocabulary.words[index].label for index in (best, *vocabulary.ancestors[best]))
    is_alive = bool({"animal", "person"} & {subject, *wider})
    questions = [question for question in QUESTIONS if is_alive or not question.needs_life]
    companions, report = [], counting(progress, "Captioning", len(fits))
    for picture, embedding, fit in zip(images.pictures, images.embeddings, fits, strict=True):
        backdrop = plain_backdrop(decode(picture.source, at_least=96))
        words = [backdrop + _BACKDROP] if backdrop else []
        for question in questions:
            tried = _shortlist(question, fit, vocabulary, found)
            gains = _gains(embedding, subject, [vocabulary.words[index].label for index in tried], encoder)
            words += _answers(question, tried, fit[tried], gains, vocabulary)
        companions.append(words)
        report(len(companions))
    return companions


def _shortlist(question: Question, fit: Array, vocabulary: Vocabulary, found: Collection[str]) -> list[int]:
    members = [
        index
        for index, word in enumerate(vocabulary.words)
        if word.kind in question.kinds and word.mark != USUAL and not word.label.endswith(_BACKDROP)
    ]
    members.sort(key=lambda index: -fit[index])
    known = [index for index in members[question.tried :] if vocabulary.words[index].label in found]
    return [index for index in members[: question.tried] + known if fit[index] >= _CLEAR_GAIN_FIT]


def _gains(embedding: Array, subject: str, labels: Sequence[str], encoder: Encoder) -> Array:
    """How much each label improves a caption's fit. One that the subject implies ("zoo" for a dog) gains nothing."""
    bare = f"a photo of a {subject}"
    cosines = embed_texts([bare, *(f"{bare}, {label}" for label in labels)], encoder) @ embedding
    return cosines[1:] - cosines[0]


def _answers(question: Question, tried: list[int], fits: Array, gains: Array, vocabulary: Vocabulary) -> list[str]:
    holds = ((fits >= question.min_fit) & (gains > question.min_gain)) | (gains >= _CLEAR_GAIN)
    by_root: dict[int, str] = {}  # one word under each most general word, so that "sea" does not follow "ocean"
    for position in np.argsort(-gains, kind="stable"):
        if holds[position]:
            index = tried[position]
            by_root.setdefault([index, *vocabulary.ancestors[index]][-1], vocabulary.words[index].label)
    return list(by_root.values())[: question.kept]
