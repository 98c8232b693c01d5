"""The images in which people saw a phrase or did not, on which the presence classifier is fitted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.evaluation.ideas import absent_attributes, absent_ideas
from discod.evaluation.trials import Case
from discod.naming.features import PERSON, UNLISTED, log_scaled
from discod.naming.namer import Namer
from discod.naming.presence import MEASURES
from discod.stats.logit import Choice
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import WHO, Word

_MAX_IMAGES = 50  # with a phrase, and again without it
_ABSENT_IDEAS = 10  # things for each source, and as many attributes
_NO_PEOPLE = 0.05  # a source whose best phrases imply people less than this has no men or women either


@dataclass(frozen=True)
class LabelledImages:
    source: str
    phrase: str
    images: Array
    is_shown: bool
    weight: float


def labelled_images(cases: Sequence[Case], namer: Namer) -> list[LabelledImages]:
    """A set's phrase is taken to be absent from the other set. A shared phrase is absent from unrelated pairs."""
    generator, phrases = np.random.default_rng(0), namer.presence.phrases
    who = phrases.only(np.flatnonzero(phrases.marked(WHO)).tolist())
    groups: dict[tuple[str, str, bool], list[Array]] = defaultdict(list)
    for case in cases:
        for phrase, having in zip(case.pair.phrases, ((True, True), (True, False), (False, True)), strict=True):
            for images, is_shown in zip(case.sets, having, strict=True) if phrase else ():
                groups[case.pair.source, phrase, is_shown].append(images)
    for source, phrase, _ in [key for key in groups if (*key[:2], False) not in groups]:
        others = (cases[n] for n in generator.permutation(len(cases))[: 4 * _MAX_IMAGES])
        unrelated = [case for case in others if set(phrase.split()).isdisjoint(sum(case.pair.accepted, ()))]
        groups[source, phrase, False] = [case.sets[0][:1] for case in unrelated if case.pair.source != source]
    for source in dict.fromkeys(case.pair.source for case in cases):
        own = [case for case in cases if case.pair.source == source]
        for draw in (absent_ideas, absent_attributes) * _ABSENT_IDEAS:
            case = own[generator.integers(len(own))]
            for phrase in draw(case.pair, 1, generator):
                groups[source, phrase, False] += case.sets
        some = np.vstack([own[n].sets[0][:2] for n in generator.permutation(len(own))[:_MAX_IMAGES]])
        if namer.presence.extractor.measures(some, who)["people"].mean() < log_scaled(np.array(_NO_PEOPLE)):
            groups |= {(source, word.label, False): [some] for word in who.words}

    sizes = Counter(source for source, _, _ in groups)
    return [
        LabelledImages(
            source,
            phrase,
            generator.permutation(np.unique(np.vstack(sets), axis=0))[:_MAX_IMAGES],
            is_shown,
            10 / sizes[source] ** 0.5,
        )
        for (source, phrase, is_shown), sets in groups.items()
        if sets
    ]


def choices_of(labelled: LabelledImages, namer: Namer) -> Iterator[Choice]:
    """For each image, a choice among the phrase's senses and "not shown".

    Users' phrases are often not built in, so a built-in one counts a second time as if it were not.
    """
    extractor, (idea,) = namer.presence.extractor, namer.book.ideas([labelled.phrase])
    free = Word(labelled.phrase)
    words = Vocabulary(
        [*idea.words, free], np.vstack([idea.embeddings, namer.book.embed_free([free])]), extractor.phrases.centres
    )
    sorts, measures = np.array([*extractor.sorts(words)[:-1], UNLISTED]), extractor.measures(labelled.images, words)
    features = {sort: np.broadcast_to(sorts == sort, measures["score"].shape) * 1.0 for sort in MEASURES}
    features |= {
        f"{sort} {name}": features[sort] * measures[name] for sort, names in MEASURES.items() for name in names
    }
    for senses in [slice(-1)] + [slice(-1, None)] * (sorts[0] != UNLISTED and PERSON not in sorts):
        options = {name: np.pad(values[:, senses], ((0, 0), (0, 1))) for name, values in features.items()}
        right = np.append(np.full(len(sorts[senses]), labelled.is_shown), not labelled.is_shown)
        for image in range(len(labelled.images)):
            yield Choice(
                {name: rows[image] for name, rows in options.items()}, right, labelled.weight / len(labelled.images)
            )
