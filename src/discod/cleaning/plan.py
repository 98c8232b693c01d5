"""Which rows stay, in which split and with which class, and the reason for each change."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from discod.arrays import Indices, Mask, Texts
from discod.errors import DiscodError
from discod.inputs.images.packed import photo_of
from discod.inputs.splits import KNOWN_SPLITS, TEST, TRAIN
from discod.inputs.table import ImageTable
from discod.results.inspection.decisions import DROP
from discod.results.inspection.record import InspectionRecord
from discod.stats.folds import balanced_folds

DECIDED = "your decision"


@dataclass(frozen=True)
class Change:
    path: str  # from the folder that holds all the images
    split: str  # that it was in
    change: str  # dropped, moved, relabelled or renamed
    to: str  # the new split, class or name
    reason: str


@dataclass
class Plan:
    """Each array is over the rows of `table`."""

    table: ImageTable
    splits: Texts
    labels: Indices
    is_kept: Mask
    is_decided: Mask  # by a person, whom no later look overrules
    reasons: dict[int, str] = field(default_factory=dict)
    dropped_boxes: set[int] = field(default_factory=set)  # rows that go, while their photo stays

    @classmethod
    def of(cls, table: ImageTable) -> "Plan":
        return cls(
            table,
            table.split_names.copy(),
            table.class_numbers.copy(),
            np.ones(len(table), bool),
            np.zeros(len(table), bool),
        )

    @property
    def rows(self) -> Indices:
        return np.flatnonzero(self.is_kept)

    def result(self) -> ImageTable:
        if not self.is_kept.any():
            raise DiscodError(f"No image of {self.table.name} would be kept.")
        labels = None if self.table.labels is None else self.labels
        return replace(self.table, splits=self.splits if any(self.splits) else None, labels=labels).select(self.is_kept)

    def decide(self, row: int, decision: str, label: str | None, is_of_a_box: bool) -> None:
        self.is_decided[row], self.reasons[row] = True, DECIDED
        if decision == DROP and is_of_a_box:
            self.dropped_boxes.add(row)
        elif decision == DROP:
            self.is_kept[row] = False
        if label is not None:
            self.labels[row] = self.table.classes.index(label)

    def follow(self, found: InspectionRecord, rows: Indices, name_of: Callable[[str], str]) -> None:
        """Do what an inspection of these rows proposes."""
        why = {fault.path: f"unreadable: {fault.detail}" for fault in found.faults if fault.kind == "unreadable"}
        reasons: dict[tuple[str, str | None], str] = {}
        for leak in found.leaks:
            how = f"its unit {leak.unit} is" if leak.unit else f"{name_of(leak.twin)} is"
            reasons[leak.path, leak.split] = f"leak: {how} in {leak.twin_split}"
        kept = {(photo_of(image.path), image.split) for image in found.images if image.is_kept}
        for group in found.duplicates:
            places = list(zip(group.files, group.splits, strict=True))
            for file, split in filter(kept.__contains__, places):
                note = ", though their labels differ" if group.labels_conflict else ""
                reasons |= dict.fromkeys(places, f"copy of {name_of(file)}{f' in {split}' if split else ''}{note}")
                break
        for row, image in zip(rows.tolist(), found.images, strict=True):
            path = photo_of(image.path)
            if not image.is_kept and (not self.is_decided[row] or path in why):
                self.is_kept[row] = False
                self.reasons[row] = why.get(path) or reasons.get((path, image.split), "copy of an image that leaks")
            elif image.moved_to and self.is_kept[row]:
                self.splits[row], self.reasons[row] = image.moved_to, "it has more boxes than its copy there"

    def split(self, shares: dict[str, float], units: Indices, hashes: Sequence[str], seed: int) -> None:
        """`units` and `hashes` are of the kept rows. The splits follow from the bytes, and not from names or order."""
        rows, ranks = self.rows, np.unique(hashes, return_inverse=True)[1]
        firsts = np.full(units.max() + 1, len(ranks))
        np.minimum.at(firsts, units, ranks)
        sizes = np.array(list(shares.values()))
        folds = balanced_folds(self.labels[rows] + 1, firsts[units], len(sizes), np.random.default_rng(seed), sizes)
        if len(set(folds)) < len(shares):
            raise DiscodError(f"The images form {len(set(units)):,} unrelated groups, too few to fill each split.")
        self.splits[rows] = np.array(list(shares), object)[folds]
        self.reasons |= {row: "new split" for row in rows.tolist() if not self.is_decided[row]}

    def changes(self, name_of: Callable[[str], str]) -> Iterator[Change]:
        """Yield them for whole photos, but for a box that a person dropped or relabelled."""
        table, seen = self.table, set[tuple[str, str]]()
        for row, (path, split, label) in enumerate(
            zip(table.names(), table.split_names, table.class_numbers, strict=True)
        ):
            is_first = not table.has_boxes or (photo_of(path), split) not in seen
            seen.add((photo_of(path), split))
            photo = name_of(photo_of(path) if table.has_boxes else path)
            if is_first and not self.is_kept[row]:
                yield Change(photo, split, "dropped", "", self.reasons[row])
            elif is_first and split and self.splits[row] != split:
                yield Change(photo, split, "moved", self.splits[row], self.reasons[row].replace(DECIDED, "new split"))
            if self.is_kept[row] and row in self.dropped_boxes:
                yield Change(name_of(path), split, "dropped", "", DECIDED)
            elif self.is_kept[row] and self.labels[row] != label:
                yield Change(name_of(path), split, "relabelled", table.classes[self.labels[row]], DECIDED)


def shares_of(given: str | Sequence[float]) -> dict[str, float]:
    """Return the share of each split, from two or three numbers such as "70,15,15"."""
    try:
        numbers = np.array(
            given.replace("%", "").replace("/", ",").split(",") if isinstance(given, str) else given, float
        )
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if (
        numbers.shape not in ((2,), (3,))
        or not (numbers >= 0).all()
        or not np.isclose(numbers.sum(), [1, 100], rtol=0.011).any()
        or not numbers[0]
    ):
        raise DiscodError(f"--split takes shares that add up to 100, as in 70,15,15 or 80,20, not {given!r}.")
    names = KNOWN_SPLITS if len(numbers) == 3 else (TRAIN, TEST)
    return {name: share for name, share in zip(names, (numbers / numbers.sum()).tolist(), strict=True) if share}
