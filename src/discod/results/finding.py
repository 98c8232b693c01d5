"""What every kind of result lists: its images, and findings about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from discod.settings import LIKELY
from discod.slices.slice import Selected

MIN_CONFIDENCE = 0.2


@dataclass(frozen=True, kw_only=True)
class Row:
    """One image of a result."""

    path: str | None  # None or "row 12" for an image that has no file
    sha256: str  # empty for an embedding, and for a file that could not be read
    columns: dict[str, str] = field(default_factory=dict, repr=False)  # the user's own


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A label for some images, with its share among those that it is said of, and elsewhere."""

    label: str
    share: float
    other_share: float | None = None  # None if it is said of all the images
    p_value: float | None = None
    confidence: float | None = None  # the probability that the label is right; None where no model chose it
    also: list[str] = field(default_factory=list)  # other words for the same images
    files: list[str] = field(default_factory=list, repr=False)

    @property
    def is_guess(self) -> bool:
        return self.confidence is not None and self.confidence < LIKELY

    @property
    def is_unnamed(self) -> bool:
        """Whether the label is so unlikely that no report prints it."""
        return self.confidence is not None and self.confidence < MIN_CONFIDENCE

    @property
    def worded(self) -> str:
        """The label, with a question mark if it is a guess."""
        return f"{self.label}?" if self.is_guess else self.label

    @property
    def confidence_text(self) -> str:
        if self.confidence is None:
            return ""
        percent = f"{min(int(100 * self.confidence), 99)}%"  # rounded down, so that no guess shows as 50%
        return f"a guess, {percent}" if self.is_guess else percent


@dataclass(frozen=True, kw_only=True)
class Shortcut(Finding):
    """What predicts a class without being part of its meaning. `share` and `files` are of that class."""

    class_name: str
    kind: str  # of the word; or "pixels" or "column"
    other_share: float
    accuracy: float  # of telling the class from the rest by it alone, with both sides weighing the same
    other_files: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, found: Selected, classes: Sequence[str]) -> "Shortcut":
        return cls(
            label=found.slice.label,
            class_name=classes[found.contrast],
            kind=found.slice.kind,
            share=round(float(found.share), 4),
            other_share=round(float(found.other_share), 4),
            accuracy=balanced_accuracy(float(found.share), float(found.other_share)),
            p_value=found.p_value,
            confidence=found.slice.confidence,
            also=list(found.slice.also),
        )


@dataclass(frozen=True)
class Suspect:
    """An image whose label may be wrong."""

    path: str
    label: str
    suggested: str
    confidence: float  # the probability that the label is wrong
    image: int  # its position in the result's `images`

    @property
    def is_sure(self) -> bool:
        """Whether the label is more likely wrong than right."""
        return self.confidence >= LIKELY


def group_label(count: int) -> str:
    """Return the label of images that no word is counted for."""
    return f"a group of {count:,} similar images"


def balanced_accuracy(share: float, other_share: float) -> float:
    return round((1 + share - other_share) / 2, 4)
