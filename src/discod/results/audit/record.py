"""An audit as plain data, with the fields of its JSON form. See docs/formats.md."""

from dataclasses import dataclass, field
from typing import Any, Literal

from discod.bias.harm import Objection
from discod.bias.scoring import MethodScore, rounded
from discod.inputs.embedded import Skipped
from discod.results.finding import Finding, Row, Shortcut, Suspect
from discod.results.records import stored_as
from discod.results.result import Result
from discod.settings import Model
from discod.stats.intervals import interval_of_difference

AuditVerdict = Literal["biased", "no_pattern", "no_mistakes", "too_few_mistakes"]
Cause = Literal["wrong_label", "overlap", "bias", "unexplained"]
MISSED, NOTHING = "(missed)", "(nothing)"  # a detector's answer for a box that it misses; a false detection's class


@dataclass(frozen=True)
class Rate:
    images: int
    error_rate: float | None  # None if there are no such images
    errors: int
    confused: int  # the errors that name the class `Bias.taken_for`
    interval: list[float]  # 95%, for the error rate


def excess_of(first: Rate, second: Rate) -> list[float]:
    """Return the 95% interval for the first error rate less the second."""
    if first.error_rate is None or second.error_rate is None:
        return [-1.0, 1.0]
    return rounded(interval_of_difference(first.error_rate, first.interval, second.error_rate, second.interval))


@dataclass(frozen=True, kw_only=True)
class Bias(Finding):
    """What the mistakes of one class have in common. The label starts with "no" or "not" if they lack it.

    The shares are the error rates with it and without, of the test images. `files` are
    the mistakes that have it, those that it fits best first.
    """

    class_name: str
    taken_for: str
    word: str
    kind: str
    absent: bool  # whether the mistakes lack the word's concept
    with_it: Rate  # of images that `label` is true of
    without_it: Rate
    examples: list[int]  # positions in `Audit.images`: the mistakes that `label` fits best
    counterexamples: list[int]  # the correct images that it fits least
    excess: list[float]  # the 95% interval for the error rate with it, less the rate without it
    counted_on: Literal["test"] | None = None  # the split that the rates are from, if it is one
    is_held_out: bool = True  # False if the data had no test split, and it took all the images to find this

    @property
    def is_borne_out(self) -> bool:
        """Whether the test images are wrong more often with it, beyond chance."""
        return self.excess[0] > 0

    @property
    def is_confirmed(self) -> bool:
        """Whether images that it was not found on bear it out."""
        return self.is_held_out and self.is_borne_out

    @property
    def explains_mistakes(self) -> bool:
        """Whether most mistakes that have it would have been right without it."""
        return self.is_borne_out and (self.with_it.error_rate or 0) >= 2 * (self.without_it.error_rate or 0)


@dataclass(frozen=True)
class Fix:
    """Which classifier is handed over as the method `discod`."""

    method: str | None  # None if no fix is shown to help without harm
    cross_validated: dict[str, float]  # each candidate's worst group on the validation split
    objection: Objection | None = None  # why none is handed over


@dataclass(frozen=True, kw_only=True)
class AuditedImage(Row):
    path: str
    class_name: str
    split: str
    found_group: str  # empty if no bias was found
    prediction: str | None  # None for a training image that the user's model has no answer for
    mended_prediction: str | None  # the mitigated classifier's answer
    cause: Cause | None = None  # of the audited classifier's mistake on a validation or test image
    weight: float | None = None  # with which every class weighs the same in each found group of its split


@dataclass(frozen=True, kw_only=True)
class AuditRecord(Result):
    KIND = "audit"
    __pydantic_config__ = stored_as(class_name="class", with_it="with", without_it="without")

    name: str
    verdict: AuditVerdict
    classes: list[str]
    biases: list[Bias]
    methods: dict[str, MethodScore]
    scored_by: Literal["given_groups", "found_groups", "classes"]
    images: list[AuditedImage] = field(repr=False)
    skipped: list[Skipped]
    model: Model
    classifier: Model | None  # None for the user's model
    settings: dict[str, Any]
    suspects: list[Suspect] = field(default_factory=list, repr=False)  # likeliest first
    mistakes: dict[Cause, int] = field(default_factory=dict)
    fix: Fix | None = None  # None if there are too few mistakes to mitigate
    shortcuts: list[Shortcut] = field(default_factory=list)  # those that the found groups follow
    # The "classifier" or the "encoder", if it hardly tells the classes apart, with its mean accuracy over the classes.
    cannot_tell: dict[str, float] = field(default_factory=dict)
    is_of_detector: bool = False  # then the images are boxes

    @property
    def has_classifier(self) -> bool:
        """Whether a classifier is saved with the audit."""
        return "discod" in self.methods and not (self.fix and self.fix.objection == "harms_on_test")


@dataclass(frozen=True)
class Prediction:
    """The mitigated classifier's answer for one image."""

    path: str | None  # None for an image given in memory
    label: str | None  # None if the image could not be read
    found_group: str | None
