"""The result of an inspection: plain data, with the fields of its JSON form. See docs/inspect.md.

A path is "row 12" for an image that has no file.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from discod.records.audit import Suspect
from discod.records.comparison import Model

FINDINGS = ("leaks", "conflicts", "shortcuts", "suspects", "faults", "outliers", "duplicates")  # the worst first
NEED_A_MODEL = ("suspects", "outliers")
_SURE_OUTLIER = 3.5


@dataclass(frozen=True)
class Leak:
    """A validation or test image that has a near copy in another split."""

    path: str
    split: str
    twin: str
    twin_split: str


@dataclass(frozen=True)
class Duplicates:
    """Near copies of one picture. The lists are in the same order."""

    files: list[str]
    labels: list[str | None]
    splits: list[str | None]
    labels_conflict: bool


@dataclass(frozen=True)
class Shortcut:
    """What predicts a class without being it."""

    label: str
    class_name: str
    kind: str  # of the word, or "pixels"
    share: float  # of the class's images
    other_share: float
    accuracy: float  # of telling the class from the rest by it alone, with both sides weighing the same
    p_value: float
    confidence: float | None  # that the label is right; None if it is measured on the pixels
    also: list[str]  # other names for the same images
    files: list[str] = field(repr=False)  # of the class, that have it
    other_files: list[str] = field(repr=False)


@dataclass(frozen=True)
class Outlier:
    path: str
    score: float  # how far it lies from its neighbours, in the set's own standard deviations
    label: str | None  # what it shows, if that is likely right

    @property
    def is_sure(self) -> bool:
        """A clean set's oddest images reach the lower scores too."""
        return self.score >= _SURE_OUTLIER


@dataclass(frozen=True)
class Fault:
    path: str
    kind: str  # unreadable, blank, tiny, dark or blurry
    detail: str = ""


@dataclass(frozen=True)
class Content:
    label: str
    share: float
    files: list[str] = field(repr=False)  # the clearest first


@dataclass(frozen=True)
class Difference:
    """A kind of image that a split has more or less of than the training split."""

    label: str
    share: float
    train_share: float
    confidence: float | None  # None if it is measured on the pixels
    files: list[str] = field(repr=False)  # in the split that has more


@dataclass(frozen=True)
class Split:
    name: str | None  # None for the images of no split
    image_count: int
    class_counts: dict[str, int]
    p_value: float | None = None  # of its differing from the training split; None if that was not tested
    differences: list[Difference] = field(default_factory=list)


@dataclass(frozen=True)
class InspectedImage:
    path: str
    sha256: str  # empty if it could not be read. For a box, this and the size are its photo's
    class_name: str | None
    split: str | None
    width: int
    height: int
    is_kept: bool  # in clean.csv
    is_embedded: bool
    columns: dict[str, str] = field(default_factory=dict)  # the table's others that an audit reads


@dataclass(frozen=True)
class Inspection:
    """All that is wrong with one data set. Lists of findings are ranked, worst first."""

    name: str
    classes: list[str]
    leaks: list[Leak] = field(repr=False)
    duplicates: list[Duplicates] = field(repr=False)
    shortcuts: list[Shortcut]
    faults: list[Fault] = field(repr=False)
    splits: list[Split]
    images: list[InspectedImage] = field(repr=False)
    notes: list[str]
    seed: int
    model: Model | None = None  # None if only the pixels were looked at
    outliers: list[Outlier] = field(default_factory=list, repr=False)
    suspects: list[Suspect] = field(default_factory=list, repr=False)
    contents: list[Content] = field(default_factory=list)
    _in_memory: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # images, by their paths

    @property
    def conflicts(self) -> list[Duplicates]:
        return [group for group in self.duplicates if group.labels_conflict]

    def counted(self, finding: str) -> list[Any]:
        """The entries of one of `FINDINGS` that a report states and a gate fails on."""
        return [entry for entry in getattr(self, finding) if getattr(entry, "is_sure", True)]

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report, issues.csv and clean.csv."""
        from discod.store.inspections import save

        save(self, Path(folder).expanduser(), overwrite, thumbnails)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each image, with its label, its split and what was found of it."""
        from discod.store.inspection_tables import to_pandas

        return to_pandas(self)

    def _repr_html_(self) -> str:
        from discod.store.inspections import notebook_view

        return notebook_view(self)
