"""An inspection as plain data, with the fields of its JSON form. See docs/formats.md."""

from dataclasses import dataclass, field
from typing import Any

from discod.inputs.images.packed import photo_of
from discod.results.finding import Finding, Row, Shortcut, Suspect
from discod.results.records import stored_as
from discod.results.result import Result
from discod.settings import Model

FINDINGS = (
    "leaks",
    "conflicts",
    "shortcuts",
    "suspects",
    "boxes",
    "faults",
    "outliers",
    "duplicates",
)  # the worst first
NEED_A_MODEL = ("suspects", "outliers")
SURE_OUTLIER = 3.5


@dataclass(frozen=True)
class Leak:
    """An image outside the training split that has a near copy, or another image of its unit, in another split."""

    path: str
    split: str
    twin: str
    twin_split: str
    unit: str | None = None  # if that is all they share
    # "exact": the same bytes. "edited": the same picture throughout. "near": but for a pasted edit or a small movement.
    # "frame": one of a run of such. "unit". An earlier release did not tell, and None stands for that.
    kind: str | None = None


@dataclass(frozen=True)
class Duplicates:
    """Near copies of one picture. The lists are in the same order."""

    files: list[str]
    labels: list[str | None]
    splits: list[str | None]
    labels_conflict: bool


@dataclass(frozen=True)
class Outlier:
    path: str
    score: float  # how far it lies from its neighbours, in the set's own standard deviations
    label: str | None  # what it shows, if that is likely right

    @property
    def is_sure(self) -> bool:
        """A clean set's oddest images reach the lower scores too."""
        return self.score >= SURE_OUTLIER


@dataclass(frozen=True)
class Fault:
    path: str
    kind: str  # unreadable, blank, tiny, dark or blurry
    detail: str = ""


@dataclass(frozen=True)
class BoxFault:
    path: str  # of the crop, or of the photo if there is nothing to crop
    kind: str  # outside, empty, doubled or disagreeing; and by a detector, missing or mislabelled
    label: str
    detail: str = ""
    score: float = 1  # for a detector's, about its own


@dataclass(frozen=True, kw_only=True)
class Content(Finding):
    interval: list[float] | None = None  # 95%, where the share is of a sample


@dataclass(frozen=True, kw_only=True)
class Difference(Finding):
    """A kind of image that a split has more or less of than train. Its `files` are in the one that has more."""

    __pydantic_config__ = stored_as(other_share="train_share")

    other_share: float

    @property
    def train_share(self) -> float:
        return self.other_share


@dataclass(frozen=True)
class Split:
    name: str | None  # None for the images of no split
    image_count: int
    class_counts: dict[str, int]
    p_value: float | None = None  # of its differing from the training split; None if that was not tested
    differences: list[Difference] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class InspectedImage(Row):
    """For a box, the hash and the size are its photo's."""

    path: str
    class_name: str | None
    split: str | None
    width: int = 0
    height: int = 0
    is_kept: bool  # in clean.csv
    moved_to: str | None = None  # its split there, if it takes the place of a copy with fewer boxes
    is_embedded: bool = False  # whether a model saw it


@dataclass(frozen=True)
class Origin:
    """What `clean` needs to read the data again."""

    path: str
    options: dict[str, Any]  # of `DataOptions`
    files: list[str]  # the image folder, if one was given


@dataclass(frozen=True, kw_only=True)
class InspectionRecord(Result):
    KIND = "inspection"

    name: str
    classes: list[str]
    leaks: list[Leak] = field(repr=False)
    duplicates: list[Duplicates] = field(repr=False)
    # Groups that are so large that they may be a fixed camera's photos, and so are not counted as copies.
    look_alikes: list[Duplicates] = field(default_factory=list, repr=False)
    near_copies: list[Duplicates] = field(default_factory=list, repr=False)  # edits and frames, which are all kept
    boxes: list[BoxFault] = field(default_factory=list, repr=False)
    backgrounds: Split | None = None  # the photos with no boxes, against those with some
    shortcuts: list[Shortcut]
    faults: list[Fault] = field(repr=False)
    splits: list[Split]
    images: list[InspectedImage] = field(repr=False)
    origin: Origin | None = field(default=None, repr=False)  # None for data in memory
    model: Model | None = None  # None if only the pixels were looked at
    outliers: list[Outlier] = field(default_factory=list, repr=False)
    suspects: list[Suspect] = field(default_factory=list, repr=False)
    contents: list[Content] = field(default_factory=list)  # each with the clearest files first
    not_judged: dict[str, str] = field(default_factory=dict, repr=False)  # why not, for any of `FINDINGS`

    @property
    def conflicts(self) -> list[Duplicates]:
        return [group for group in self.duplicates if group.labels_conflict]

    @property
    def has_boxes(self) -> bool:
        return any(photo_of(image.path) != image.path for image in self.images)

    @property
    def expected_wrong_labels(self) -> int:
        """How many of the `suspects` a person is likely to reject."""
        return round(sum(one.confidence for one in self.suspects))

    def counted(self, finding: str) -> list[Any]:
        """Return the entries of one of `FINDINGS` that a report states and a gate fails on."""
        return [entry for entry in getattr(self, finding) if getattr(entry, "is_sure", True)]
