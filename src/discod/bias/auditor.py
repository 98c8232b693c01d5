"""The steps of an audit that need its models."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most, unit
from discod.bias import prompts
from discod.bias.choice import are_familiar, choose
from discod.bias.classified import Audited, Classified
from discod.bias.diagnosis import MAX_IMAGES, Diagnoser, Diagnosis
from discod.bias.methods import (
    MethodAnswers,
    Mitigation,
    Prompter,
    fitted_methods,
    prompt_methods,
    skewed_methods,
    skewed_subset,
)
from discod.bias.mitigation import Kinds, kinds_of
from discod.bias.original import UserScores, ZeroShot
from discod.bias.paper import Inverter, paper_method, renamed_by_pez, with_audit_templates
from discod.bias.splits import DataSplit, related_images
from discod.curation.related import joined
from discod.curation.wrong_labels import LabelNoise, estimate_label_noise
from discod.encoders.crops import Cropper
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import PretrainedEncoder
from discod.errors import DiscodError
from discod.inputs.predictions import AuditTable
from discod.inputs.splits import TEST, TRAIN, VALIDATION
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.naming.presence import can_count
from discod.naming.shortlist import shows_people
from discod.progress import Progress
from discod.settings import LIKELY, PezSettings, Stage1Options
from discod.slices.class_words import Classes
from discod.slices.population import Population
from discod.slices.shortcuts import without_meaning
from discod.vocabulary.built_in import has_shipped_table, load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook, thinned
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OBJECT, SUBJECT_CAPTIONS, Word

MAX_KEYWORDS = 200
_MIN_KINDS = 3
_AROUND_THE_SUBJECT = ("place", "background", "weather", "scene", "tokens")


@dataclass(frozen=True)
class Wording:
    """The words that the user gave."""

    words: list[Word]
    only_words: bool
    keywords: list[str]

    def __post_init__(self) -> None:
        if len(self.keywords) > MAX_KEYWORDS:
            raise DiscodError(f"{len(self.keywords)} keywords were given; the limit is {MAX_KEYWORDS}.")


@dataclass(frozen=True)
class Auditor:
    encoder: PretrainedEncoder  # finds and mitigates biases
    classifier: PretrainedEncoder  # the zero-shot model; the encoder itself unless another is named
    wording: Wording
    stage1: Stage1Options
    generator: np.random.Generator
    progress: Progress

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.encoder, self.wording.words, self.wording.only_words, self.progress)

    @cached_property
    def namer(self) -> Namer:
        book, (calibration, _) = load_phrasebook(self.encoder, self.progress), calibration_for(self.encoder.record)
        return Namer.of(book, calibration, self.wording.words, self.wording.only_words)

    def embed_and_classify(self, dataset: AuditTable, may_crop: bool) -> Audited:
        subject = self._subject(dataset) if may_crop and self.encoder.has_patches else None
        way = None if subject is None else Cropper(self.encoder, subject).whole
        embedded = by_classifier = embed_set(dataset, self.encoder, self.progress, measure=True, way=way)
        dataset = dataset.select(embedded.positions)
        if self.classifier is not self.encoder:
            by_classifier = embed_set(dataset, self.classifier, self.progress)
        original, scores, predictions = self._classify(dataset, by_classifier.embeddings)
        hashes, embeddings = [picture.sha256 for picture in embedded.pictures], embedded.embeddings
        units = joined(hashes, related_images(embedded, dataset.class_numbers))
        images = Classified(embeddings, dataset.class_numbers, predictions, scores, units, embeddings[:, :0])
        return Audited(dataset, embedded, images, original, by_classifier.embeddings, subject)

    def diagnoser(self, audited: Audited, split: DataSplit) -> Diagnoser:
        dataset, known = audited.dataset, audited.images[at_most(MAX_IMAGES, split.rows(TRAIN, VALIDATION))]
        names = self._names(dataset) if dataset.has_named_classes else None
        classes = Classes.of(
            dataset.classes, names, known.embeddings, known.labels, self.namer.presence, self.vocabulary
        )
        # Known groups only score the methods, and a published set's other columns are such groups.
        columns = {} if dataset.published else dataset.own_columns()
        population = Population([audited.embedded], {n: v for n, v in columns.items() if n not in dataset.read_columns})
        return Diagnoser(population, audited.images, classes, self.namer)

    def in_tokens(self, diagnosis: Diagnosis, diagnoser: Diagnoser, trusted: Indices) -> Diagnosis:
        if self.stage1.method != "pez":
            return diagnosis
        return renamed_by_pez(diagnosis, diagnoser, trusted, self._inverter(self.stage1.pez))

    def with_crops(self, audited: Audited, diagnosis: Diagnosis) -> Audited:
        """Only for a bias that lies around the subject. No crop removes blur, or what a person wears."""
        kinds = {found.slice.kind for found in diagnosis.biases}
        if kinds & set(SUBJECT_CAPTIONS) and not shows_people(thinned(audited.images.embeddings), self.vocabulary):
            kinds.add("place")
        if audited.subject is None or kinds.isdisjoint(_AROUND_THE_SUBJECT):
            return audited
        crops = Cropper(self.encoder, audited.subject).embed_crops(audited.dataset, self.progress)
        return replace(audited, images=replace(audited.images, crops=crops))

    def label_noise(self, audited: Audited, rows: Indices) -> LabelNoise:
        """About the labels of these rows, from them alone."""
        dataset, images = audited.dataset, audited.images[rows]
        view = images.crops if images.crops.size else images.embeddings
        answers = images.predictions[:, None] == np.arange(len(dataset.classes))
        opinions = [images.scores if audited.original else answers * 1.0]
        if dataset.splits is not None and not isinstance(
            audited.original, ZeroShot
        ):  # the user's model learnt those labels
            is_seen = (dataset.splits[rows] == TRAIN) | (images.predictions < 0)
            opinions[0] = np.where(is_seen[:, None], np.nan, opinions[0])
        if dataset.has_named_classes:
            opinions.append(view @ self._names(dataset).T)
        # In the order of their hashes, so that the order of the rows changes nothing.
        order = np.argsort(np.array(audited.hashes)[rows], kind="stable")
        opinions = [scores[order] for scores in opinions]
        noise = estimate_label_noise(
            view[order], images.labels[order], images.units[order], opinions, np.random.default_rng(0)
        )
        return noise[np.argsort(order)]

    def mitigate(
        self, audited: Audited, split: DataSplit, diagnosis: Diagnosis, diagnoser: Diagnoser, runs_all: bool
    ) -> Mitigation:
        """With `runs_all`, the methods that serve only research run too."""
        images, validation = audited.images, split.rows(VALIDATION)
        words = without_meaning(diagnoser.classes)(self.vocabulary, [])
        words = words.only(words.answers.tolist())

        def shown(embeddings: Array) -> Mask:
            if not words.words:
                return np.zeros((len(embeddings), 0), bool)
            probabilities = self.namer.presence.probabilities_of_words(embeddings, words)
            return (probabilities > LIKELY)[:, can_count(probabilities)]

        chooser = partial(
            choose,
            kinds=self._kinds(audited.dataset, diagnoser.classes),
            is_familiar=split.is_made or are_familiar(images[split.rows(TEST)], images[validation]),
            shown=shown,
            generator=self.generator,
        )
        prompter = Prompter(audited, self.classifier, self.progress)
        outcomes = prompt_methods(prompter, diagnosis, validation, self.wording.keywords, runs_all)
        fitted = fitted_methods(images, validation, diagnosis, chooser, runs_all)
        outcomes |= fitted.outcomes
        if runs_all and diagnosis.biases:
            rows = skewed_subset(diagnosis.biases[0], images.labels, validation, self.generator)
            outcomes |= skewed_methods(
                images, rows, diagnoser.diagnose(rows, rows, split.names == TEST).splits, chooser
            )
        return replace(fitted, outcomes=outcomes)

    def as_in_the_paper(self, audited: Audited, split: DataSplit, settings: PezSettings | None) -> MethodAnswers:
        prompter = Prompter(audited, self.classifier, self.progress)
        return paper_method(audited.images[split.rows(VALIDATION)], prompter, self._inverter(settings))

    def _inverter(self, settings: PezSettings | None) -> Inverter:
        return Inverter(self.vocabulary, self.encoder, with_audit_templates(settings), self.generator, self.progress)

    def _classify(self, dataset: AuditTable, embeddings: Array) -> tuple[ZeroShot | UserScores | None, Array, Indices]:
        """The classifier under audit, its scores and its predictions, with -1 where it has none."""
        if dataset.scores is not None:
            user_model = UserScores.like(dataset.score_columns, dataset.scores)
            scores = user_model.logits(dataset.scores)
            best = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
            return user_model, scores, best if dataset.predictions is None else dataset.predictions
        if dataset.predictions is not None:
            return None, np.zeros((len(embeddings), len(dataset.classes)), np.float32), dataset.predictions
        vectors = prompts.class_vectors(dataset.classes, self.classifier, self.progress)
        scores = embeddings @ vectors.T
        return ZeroShot(self.classifier.record, vectors), scores, scores.argmax(1)

    def _subject(self, dataset: AuditTable) -> Array | None:
        """What the classes are kinds of, or else what their names have in common."""
        if not dataset.has_named_classes:
            return None
        vocabulary, names = self.vocabulary, self._names(dataset)
        words = Classes(dataset.classes, names, names[:0], dataset.class_numbers[:0]).words_in(vocabulary).subjects
        return unit((vocabulary.directions[words] if len(words) else names - vocabulary.centres[OBJECT]).mean(0))

    def _names(self, dataset: AuditTable) -> Array:
        return prompts.name_vectors(dataset.classes, self.encoder, self.progress)

    def _kinds(self, dataset: AuditTable, classes: Classes) -> Kinds | None:
        # Another encoder's phrases are only estimates.
        vocabulary = self.namer.book.vocabulary if has_shipped_table(self.encoder) else self.vocabulary
        found = classes.words_in(vocabulary)
        if not dataset.has_named_classes or len(found.kinds) < _MIN_KINDS or not found.are_things:
            return None
        return kinds_of(vocabulary.embeddings[found.kinds], classes.vectors)
