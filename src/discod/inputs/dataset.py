"""Labelled images, from whichever layout they came in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array, Indices
from discod.errors import DiscodError
from discod.inputs.images.find import FoundSet, Source
from discod.inputs.tables import canonical, plain

TRAIN, VALIDATION, TEST = "train", "validation", "test"
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}
MAX_CLASSES = 1000
MAX_GROUPS = 100
_CODE = re.compile(r"[a-z]\d{4,}|(class|cls|label|category) ?\d+")  # such as WordNet's n09284015
_UNLABELLED = re.compile(r"_?(un ?(label+ed|sorted|classified|annotated)|no labels?|to label)( (data|images|set))?")
_FOR_EACH_IMAGE = ("paths", "labels", "splits", "groups", "units", "predictions", "scores", "rows")


@dataclass(frozen=True)
class Columns:
    """The columns that the user named. Others are looked for under their usual names."""

    path: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None
    unit: str | None = None
    prediction: str | None = None
    scores: tuple[str, ...] = ()  # never a list, which would not equal the default


@dataclass(frozen=True)
class Dataset:
    """Lists and arrays have an entry for each image."""

    name: str
    classes: list[str]
    paths: list[Source]
    labels: Indices
    splits: list[str] | None = None
    groups: list[str] | None = None
    group_names: list[str] = field(default_factory=list)  # for the baseline that is told them
    units: list[str] | None = None
    predictions: Indices | None = None  # of the user's model, in `answers`; -1 where a training row has none
    scores: Array | None = None  # [images, classes], or [images, 1] for the second of two; NaN like the -1 above
    score_columns: list[str] = field(default_factory=list)
    published: str | None = None  # "waterbirds" or "celeba", for the baselines published with them
    notes: list[str] = field(default_factory=list)
    rows: Indices | None = None  # in the user's data, which is all that names an image in memory
    other_answers: list[str] = field(default_factory=list)  # predictions that are no class

    @property
    def answers(self) -> list[str]:
        return self.classes + self.other_answers

    @property
    def has_named_classes(self) -> bool:
        return are_named(self.classes)

    @property
    def files(self) -> FoundSet:
        return FoundSet(self.name, self.name, list(self.paths), rows=np.arange(len(self.paths)))

    @classmethod
    def joined(cls, parts: Sequence["Dataset"]) -> "Dataset":
        first, changes = parts[0], dict[str, Any]()
        for name in _FOR_EACH_IMAGE:
            values = [getattr(part, name) for part in parts]
            if all(value is not None for value in values):
                changes[name] = list(chain(*values)) if isinstance(values[0], list) else np.concatenate(values)
            elif any(value is not None for value in values):
                raise DiscodError(f"Only some of the splits have {name}; each needs the same columns.")
        return replace(first, name="The tables" if parts[1:] else first.name, **changes)

    def where(self, kept: Sequence[bool]) -> "Dataset":
        changes: dict[str, Any] = {}
        for name in _FOR_EACH_IMAGE:
            if (values := getattr(self, name)) is not None:
                changes[name] = list(compress(values, kept)) if isinstance(values, list) else values[np.array(kept)]
        return replace(self, **changes)

    def without_lone_splits(self) -> "Dataset":
        """A split with one class is usually unlabelled images under a stand-in label."""
        splits = np.array(self.splits or [""] * len(self.labels))
        lone = [str(split) for split in np.unique(splits) if not np.ptp(self.labels[splits == split])]
        if not lone or np.isin(splits, lone).all():
            return self
        notes = [f"The {split} split has only one class, and was left out." for split in lone]
        return replace(self.where((~np.isin(splits, lone)).tolist()), notes=self.notes + notes)

    def without_empty_classes(self) -> "Dataset":
        """A model may still give them as answers."""
        kept, empty = np.unique(self.labels), np.setdiff1d(range(len(self.classes)), self.labels)
        if not len(empty):
            return self
        check_classes(kept.tolist(), self.name)
        order = np.concatenate([kept, empty, range(len(self.classes), len(self.answers))]).astype(int)
        moved, answers = np.append(np.argsort(order), -1), [self.answers[position] for position in order]
        predictions, scores = self.predictions, self.scores
        if scores is not None and predictions is None:
            predictions = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
        return replace(
            self,
            classes=answers[: len(kept)],
            other_answers=answers[len(kept) :],
            labels=moved[self.labels],
            predictions=None if predictions is None else moved[predictions],
            scores=None if scores is None else scores[:, kept],
            score_columns=[self.score_columns[position] for position in kept] if self.score_columns else [],
            notes=[
                *self.notes,
                f"Classes with no image were left out: {', '.join(self.classes[n] for n in empty[:20])}.",
            ],
        )


@dataclass(frozen=True)
class Naming:
    """Names for the values of a column, each given as NAME or VALUE=NAME."""

    names: list[str]
    positions: dict[str, int]  # by the plain form of a value

    @classmethod
    def parse(cls, given: Sequence[str], what: str) -> "Naming":
        pairs = [(text.partition("=")[0].strip(), text.split("=", 1)[-1].strip()) for text in given]
        if not all(value and name for value, name in pairs):
            raise DiscodError(f"A {what} name is empty.")
        return cls.of(pairs, what)

    @classmethod
    def of(cls, pairs: Sequence[tuple[str, str]], what: str) -> "Naming":
        positions: dict[str, int] = {}
        names: set[str] = set()
        for position, (value, name) in enumerate(pairs):
            if canonical(value) in positions or canonical(name) in names:
                raise DiscodError(f"The {what} {name!r} is given twice.")
            positions[canonical(value)] = position
            names.add(canonical(name))
        by_name = {canonical(name): position for position, (_, name) in enumerate(pairs)}
        # 0, 1, ... stand for the names in their order, unless numbers were given a meaning.
        counted = not any(value.removeprefix("-").isdigit() for value in positions)
        by_number = {str(position): position for position in range(len(pairs) if counted else 0)}
        known = by_number | by_name | positions
        if len(pairs) == 2:
            for spellings in (("0", "false", "-1"), ("1", "true")):
                meant = [known[spelling] for spelling in spellings if spelling in known]
                known = dict.fromkeys(spellings, meant[0]) | known if meant else known
        return cls([name for _, name in pairs], known)

    def position(self, value: str) -> int | None:
        return self.positions.get(canonical(value))


def split_of(name: str) -> str:
    """The split that a name such as "val2017", "test_set" or "seg_train" tells of, or nothing."""
    terms = re.findall(r"[a-z]+", name.casefold().replace("trainval", "train"))
    meanings = {SPLIT_NAMES[term] for term in terms if term in SPLIT_NAMES}
    return meanings.pop() if len(meanings) == 1 else ""


def split_in(file: Path, root: Path) -> str:
    """The split that a file's folders below `root` tell of."""
    return next(filter(None, map(split_of, file.parent.parts[len(root.parts) :])), "")


def is_unlabelled(name: str) -> bool:
    return bool(_UNLABELLED.fullmatch(plain(name)))


def is_name(value: str) -> bool:
    """Whether a value says something to a model, as "3" and "true" do not."""
    return any(map(str.isalpha, value)) and canonical(value) not in ("true", "false", "yes", "no")


def are_named(classes: Sequence[str]) -> bool:
    return all(is_name(name) and not _CODE.fullmatch(canonical(name)) for name in classes)


def usual_spellings(values: Sequence[str]) -> dict[str, str]:
    """For each value, the spelling that most rows use for it."""
    spellings, counts = np.unique(values, return_counts=True)
    usual = {canonical(text): str(text) for text in spellings[np.argsort(-counts, kind="stable")[::-1]]}
    return {str(text): usual[canonical(text)] for text in spellings}


def check_classes(classes: Sequence[str], origin: object) -> None:
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise DiscodError(f"An audit needs 2 to {MAX_CLASSES:,} classes; {origin} has {len(classes):,}.")
