"""The result of an audit: plain data, with the fields of its JSON form. See docs/audit-folder.md."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from discod.records.comparison import Model, Skipped

AuditVerdict = Literal["biased", "no_pattern", "no_mistakes", "too_few_mistakes"]
Cause = Literal["wrong_label", "overlap", "bias", "unexplained"]
Objection = Literal["no_gain", "costs_too_much", "harms_a_group"]
MISSED, NOTHING = "(missed)", "(nothing)"  # a detector's answer for a box that it misses; a false detection's class
MOST_COST = 0.03  # of a fix, in average accuracy


@dataclass(frozen=True)
class Rate:
    images: int
    error_rate: float | None  # None if there are no such images
    errors: int | None = None  # like all fields with a default, None in an audit that was saved without it
    confused: int | None = None  # the errors that name the class `Bias.taken_for`
    interval: list[float] | None = None  # 95%, for the error rate


@dataclass(frozen=True)
class Bias:
    """What the mistakes of one class have in common. Rates are of test images, which had no part in finding it."""

    label: str  # the word, after "no" or "not" if the mistakes lack it
    class_name: str  # "class" in JSON
    taken_for: str
    word: str
    kind: str
    absent: bool  # whether the mistakes lack the word's concept
    also: list[str]  # other words for the same mistakes
    p_value: float
    with_it: Rate  # of images that `label` is true of
    without_it: Rate
    examples: list[int]  # positions in `Audit.images`: the mistakes that `label` fits best
    counterexamples: list[int]  # the correct images that it fits least
    confidence: float | None = None  # the chance that the label is right
    excess: list[float] | None = None  # the 95% interval for the error rate with it, less the rate without it
    counted_on: Literal["test"] | None = None  # the split that the rates are from

    @property
    def is_confirmed(self) -> bool:
        """Whether the images that it was not found on bear it out."""
        return self.excess is None or self.excess[0] > 0

    @property
    def explains_mistakes(self) -> bool:
        """Whether most mistakes that have it would have been right without it."""
        return self.is_confirmed and (self.with_it.error_rate or 0) >= 2 * (self.without_it.error_rate or 0)


@dataclass(frozen=True)
class Shortcut:
    """What is tied to a class in the training and validation images, without being part of its meaning."""

    label: str
    class_name: str
    kind: str
    share: float  # of the class's images
    other_share: float
    p_value: float
    confidence: float  # the chance that the label is right


@dataclass(frozen=True)
class Suspect:
    """An image whose label may be wrong."""

    path: str
    label: str
    suggested: str
    confidence: float  # the chance that the label is wrong
    image: int  # its position in `Audit.images`


@dataclass(frozen=True)
class Fix:
    """Which classifier is handed over as the method `discod`."""

    method: str | None  # None if no fix is shown to help without harm
    cross_validated: dict[str, float]  # each candidate's worst group on the validation split
    objection: Objection | None = None  # why none is handed over


@dataclass(frozen=True)
class GroupScore:
    class_name: str
    group: str
    size: int
    accuracy: float
    interval: list[float]
    too_small: bool = False  # to judge


@dataclass(frozen=True)
class MethodScore:
    worst: float
    average: float
    gap: float
    intervals: dict[str, list[float]]  # 95%, for the three figures above
    groups: list[GroupScore]
    variant: str | None = None  # what was chosen on the validation split


@dataclass(frozen=True)
class AuditedImage:
    path: str  # "row 12" for an image given in memory
    sha256: str
    class_name: str
    split: str
    found_group: str  # empty if no bias was found
    prediction: str | None  # None for a training image that the user's model has no answer for
    mended_prediction: str | None  # the mitigated classifier's answer
    cause: Cause | None = None  # of the audited classifier's mistake on a validation or test image


@dataclass(frozen=True)
class Audit:
    """A classifier's biases, the largest first, its data's suspect labels, and how each fix does on the test split."""

    name: str
    verdict: AuditVerdict
    classes: list[str]
    biases: list[Bias]
    methods: dict[str, MethodScore]
    scored_by: Literal["given_groups", "found_groups", "classes"]
    notes: list[str]
    images: list[AuditedImage] = field(repr=False)
    skipped: list[Skipped]
    model: Model
    classifier: Model | None  # None for the user's model
    settings: dict[str, Any]
    seed: int
    suspects: list[Suspect] = field(default_factory=list, repr=False)  # likeliest first
    mistakes: dict[Cause, int] = field(default_factory=dict)
    fix: Fix | None = None  # None if there are too few mistakes to mitigate
    shortcuts: list[Shortcut] = field(default_factory=list)  # those that the found groups follow
    # The "classifier" or the "encoder", if it hardly tells the classes apart, with its mean accuracy over the classes.
    cannot_tell: dict[str, float] = field(default_factory=dict)
    is_of_detector: bool = False  # then the images are boxes
    _classifier_file: bytes | None = field(default=None, repr=False, compare=False)
    _in_memory: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # images, by their hashes

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report, the tables of groups and suspects, and the mitigated classifier."""
        from discod.store.audits import save

        save(self, Path(folder).expanduser(), overwrite, thumbnails)

    def _repr_html_(self) -> str:
        from discod.store.audits import notebook_view

        return notebook_view(self)


@dataclass(frozen=True)
class Prediction:
    """The mitigated classifier's answer for one image."""

    path: str | None  # None for an image given in memory
    label: str | None  # None if the image could not be read
    found_group: str | None
