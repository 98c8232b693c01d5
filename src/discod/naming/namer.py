"""The one entry to naming: sets of embeddings in, ranked words out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Indices, unit
from discod.encoders.regions import region_model
from discod.inputs.embedded import EmbeddedSet
from discod.naming.calibration import Calibration
from discod.naming.candidates import Candidate, Candidates
from discod.naming.presence import Predictions, PresenceClassifier
from discod.naming.ranking import SetView, questions, view_of
from discod.naming.search import NOTABLE, Ranking, search
from discod.naming.shortlist import words_for
from discod.stats.auc import separation_along
from discod.stats.folds import folds
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import Word

_MAX_IMAGES = 500  # of a set, for the ranking


@dataclass(frozen=True, eq=False)
class Namer:
    book: Phrasebook  # the words that it may answer with
    presence: PresenceClassifier

    @classmethod
    def of(
        cls, built_in: Phrasebook, calibration: Calibration, words: Sequence[Word] = (), only: bool = False
    ) -> "Namer":
        """`words` are the user's, to search as well or, with `only`, alone."""
        presence = PresenceClassifier(built_in.vocabulary, calibration, region_model(built_in.encoder.fingerprint))
        return cls(built_in.with_users_words(words, only), presence)

    def name(
        self,
        sets: Sequence[Array],
        generator: np.random.Generator | None = None,
        units: Sequence[Indices] | None = None,
    ) -> Candidates:
        """With a generator, distinct words get a separation, and a stability from searches on fewer images."""
        vocabulary, steps = words_for(sets, self.book), [-(-len(images) // _MAX_IMAGES) for images in sets]
        views = [view_of(images[::step], vocabulary, self.presence) for images, step in zip(sets, steps, strict=True)]
        found, repeats = self._search(views, vocabulary), []
        if generator:
            rows = [np.arange(len(view.of_images["score"])) for view in views]
            units = units and [numbers[::step] for numbers, step in zip(units, steps, strict=True)]
            kept = (seen for seen, _ in folds(rows, generator, units))
            repeats = [self._search(list(map(SetView.only, views, seen)), vocabulary) for seen in kept]

        def candidate(question: int, position: int, confidence: float) -> Candidate:
            word, direction = vocabulary.words[position], unit(vocabulary.directions[position])
            entry = Candidate(word.label, word.kind, direction, self.presence.calibration.believed(confidence))
            if question and repeats:  # a single image or unit always separates
                lists = [repeat[question].words for repeat in repeats]
                stability = np.mean([any(same_meaning(position, n, vocabulary) for n in words) for words in lists])
                separation = separation_along(direction, sets, question - 1)
                entry = replace(entry, separation=separation, stability=float(stability))
            return entry

        shared, *distinct = (
            [candidate(question, *entry) for entry in ranking.confidences.items()]
            for question, ranking in enumerate(found)
        )
        distinct = [[entry for entry in ranked if (entry.separation or 1) > 0.5] for ranked in distinct]
        return Candidates(shared, distinct, max(found[0].confidences.values(), default=0) >= NOTABLE)

    def rankings(self, sets: Sequence[Array], vocabulary: Vocabulary) -> list[Ranking]:
        """Among the caller's own choice of words: the shared ones, then each set's."""
        return self._search([view_of(images, vocabulary, self.presence) for images in sets], vocabulary)

    def predictions(self, sets: Sequence[Array | EmbeddedSet], labels: Sequence[str]) -> list[Predictions]:
        """For each label, which images show it. Bare embeddings have no regions."""
        ideas = self.book.ideas(labels)
        probabilities = [
            self.presence.probabilities(images.embeddings, ideas, images.regions)
            if isinstance(images, EmbeddedSet)
            else self.presence.probabilities(images, ideas)
            for images in sets
        ]
        is_trusted = self.presence.calibration.is_fitted
        return [
            Predictions([of_set[:, column] for of_set in probabilities], is_trusted) for column in range(len(labels))
        ]

    def _search(self, views: Sequence[SetView], vocabulary: Vocabulary) -> list[Ranking]:
        return search(questions(views, vocabulary), vocabulary, self.presence.calibration)
