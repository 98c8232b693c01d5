"""The first half of an inspection: what the pixels of every image show. No model is needed."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Mask, as_objects
from discod.curation import leaks
from discod.curation.faults import find_faults
from discod.curation.near_copies import Copies, copies_by_embedding, find_copies
from discod.curation.related import joined, related_groups
from discod.curation.traits import trait_levels
from discod.encoders.embed import given_features, measure_set
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.packed import photo_of
from discod.inputs.splits import TEST, TRAIN, in_split_order
from discod.inputs.table import ImageTable
from discod.progress import Progress
from discod.results.finding import Shortcut
from discod.results.inspection.record import Duplicates, Fault, InspectedImage, Leak, Split
from discod.results.inspection.result import Inspection
from discod.slices.population import Population
from discod.slices.shortcuts import find_shortcuts, measured_slices
from discod.slices.slice import Selected, Slice
from discod.slices.stamps import by_stamps
from discod.stats.permutation import ALPHA

MAX_CLASSES = 10_000  # for shortcuts and wrong labels, whose memory grows with images times classes
# Alpha is split between the words and the measurements.
SHORTCUT_LIMITS = ALPHA / 2, 4, 0.3  # with the most for a class, and the least lead of its share


@dataclass(frozen=True, eq=False)
class PixelInspection:
    """A photo is a row of the table, except that all the boxes of one photo in one split share it."""

    table: ImageTable
    names: list[str]  # of the rows
    measured: EmbeddedSet  # the readable photos
    photo_of: Indices  # for each row; -1 if it cannot be read
    copies: Copies
    unreadable: list[Fault]

    @classmethod
    def of(cls, table: ImageTable, progress: Progress) -> "PixelInspection":
        names, rows = table.names(), np.arange(len(table))
        if table.given and (table.sources is None or table.missing.mean() > 0.5):  # embeddings often outlive images
            given = replace(given_features(table), pictures=[], pixels=None)
            return cls(table, names, given, rows, copies_by_embedding(given.embeddings), [])

        firsts = photos = rows
        whole = table
        if table.has_boxes:
            keys = as_objects(photo_of(name) + split for name, split in zip(names, table.split_names, strict=True))
            firsts, photos = np.unique(keys, return_index=True, return_inverse=True)[1:]
            whole = replace(table.select(firsts), sources=as_objects(Path(photo_of(names[row])) for row in firsts))
        measured, places = measure_set(whole, progress), np.full(len(firsts), -1)
        assert measured.thumbnails is not None
        places[measured.positions] = np.arange(len(measured.pictures))
        lost = zip(firsts[places < 0], measured.skipped, strict=True)
        unreadable = [Fault(photo_of(names[row]), "unreadable", file.reason) for row, file in lost]
        copies = find_copies(measured.thumbnails, measured.hashes, progress)
        return cls(table, names, measured, places[photos], copies, unreadable)

    @cached_property
    def readable(self) -> Indices:
        """The rows that a model can judge: in a detection set, the boxes."""
        is_whole = np.array([self.table.has_boxes and photo_of(name) == name for name in self.names])
        return np.flatnonzero((self.photo_of >= 0) & ~is_whole)

    @cached_property
    def units(self) -> Indices:
        """For each row. Copies, the boxes of a photo and the user's units are no independent evidence."""
        photos = replace(self.measured, embeddings=self.measured.embeddings[:, :0], units=None)
        return joined(related_groups(photos, self.copies.groups)[self.photo_of], self.table.units)

    @cached_property
    def levels(self) -> Array:
        return trait_levels(self.measured, float(np.median(self._sides)))

    @cached_property
    def faults(self) -> dict[str, Mask]:
        return find_faults(self.levels, self._sides) if self.measured.pictures else {}

    @cached_property
    def labelled(self) -> Indices:
        """The readable rows that have a class."""
        return self.readable[self.table.class_numbers[self.readable] >= 0]

    @cached_property
    def slices(self) -> list[Slice]:
        """Those that need no model, over the `labelled` rows."""
        rows, photos = self.labelled, self.photo_of[self.labelled]
        images = replace(self.measured, embeddings=self.measured.embeddings[:, :0], thumbnails=None, regions=None)
        columns = {} if self.table.published else self.table.own_columns()
        population = Population([images.only(photos)], {name: values[rows] for name, values in columns.items()})
        labels = self.table.class_numbers[rows]
        if self.measured.thumbnails is None:
            return measured_slices(population, labels)
        stamps = by_stamps(self.measured.thumbnails["grey"], photos, labels, self.units[rows] % 2)
        return [*measured_slices(population, labels), *stamps]

    def shortcut(self, found: Selected, rows: Indices) -> Shortcut:
        """`rows` are those that the slice is over."""
        labels, members = self.table.class_numbers[rows], found.slice.members
        inside, outside = labels == found.contrast, (labels != found.contrast) & (labels >= 0)
        counted = replace(found, share=members[inside].mean(), other_share=members[outside].mean())
        files, other_files = ([self.names[row] for row in rows[members & side]] for side in (inside, outside))
        return replace(Shortcut.of(counted, self.table.classes), files=files, other_files=other_files)

    def inspection(self, seed: int) -> Inspection:
        table, groups = self.table, leaks.members_of(self.copies.groups, self._split_numbers)
        found = self._leaks(groups)
        duplicates = list(map(self._duplicates, groups))
        look_alikes = list(map(self._duplicates, leaks.members_of(self.copies.scenes, self._split_numbers)))
        faults = [self._fault(n, kind) for kind, has in self.faults.items() for n in np.flatnonzero(has).tolist()]
        not_judged = {}
        if len(table.classes) > MAX_CLASSES:
            reason = f"there are over {MAX_CLASSES:,} classes, the limit for shortcuts and wrong labels"
            not_judged = {"shortcuts": reason, "suspects": reason}
        return Inspection(
            name=table.name,
            classes=table.classes,
            leaks=sorted(found.values(), key=lambda leak: (leak.split != TEST, leak.twin_split != TRAIN)),
            duplicates=sorted(duplicates, key=lambda group: (not group.labels_conflict, -len(group.files))),
            look_alikes=look_alikes,
            shortcuts=[] if not_judged else self._shortcuts(),
            faults=self.unreadable + faults,
            splits=self._splits(),
            images=self._images(groups, list(found)),
            not_judged=not_judged,
            notes=table.notes + self._notes(not_judged),
            left_out=table.left_out,
            seed=int(seed),
            _held={one.sha256: one.source for one in self.measured.pictures if not isinstance(one.source, Path)},
            _inputs=tuple(table.inputs),
        )

    @cached_property
    def _rows(self) -> Indices:
        """For each photo, its first row."""
        rows = np.flatnonzero(self.photo_of >= 0)
        return rows[np.unique(self.photo_of[rows], return_index=True)[1]]

    @cached_property
    def _split_numbers(self) -> Indices:
        """For each photo."""
        numbers = {name: n for n, name in enumerate(in_split_order({TRAIN, *self.table.split_names} - {""}))}
        return np.array([numbers.get(name, -1) for name in self.table.split_names[self._rows]])

    @cached_property
    def _sides(self) -> Array:
        sides = [min(picture.header.width, picture.header.height) for picture in self.measured.pictures]
        return np.array(sides or np.zeros(len(self._rows)), float)

    def _path(self, photo: int) -> str:
        name = self.names[self._rows[photo]]
        return photo_of(name) if self.table.has_boxes else name

    def _split(self, photo: int) -> str:
        return "" if self.table.splits is None else self.table.splits[self._rows[photo]]

    def _class(self, row: int) -> str | None:
        labels = self.table.labels
        return None if labels is None or labels[row] < 0 else self.table.classes[labels[row]]

    def _fault(self, photo: int, kind: str) -> Fault:
        header = self.measured.pictures[photo].header
        return Fault(self._path(photo), kind, f"{header.width}×{header.height}" if kind == "tiny" else "")

    def _duplicates(self, group: list[int]) -> Duplicates:
        labels = [None if self.table.has_boxes else self._class(self._rows[photo]) for photo in group]
        splits = [self._split(photo) or None for photo in group]
        return Duplicates(list(map(self._path, group)), labels, splits, len(set(labels) - {None}) > 1)

    def _leaks(self, groups: list[list[int]]) -> dict[int, Leak]:
        """By photo."""

        def leak(photo: int, twin: int, unit: str | None = None) -> Leak:
            return Leak(self._path(photo), self._split(photo), self._path(twin), self._split(twin), unit)

        by_copy = leaks.twins_by_copy(groups, self.copies.links, self._split_numbers)
        found = {photo: leak(photo, twin) for photo, twin in by_copy.items()}
        if self.table.units is not None:
            units = self.table.units[self._rows].tolist()
            for photo, twin in leaks.twins_by_unit(units, self._split_numbers).items():
                found.setdefault(photo, leak(photo, twin, units[photo]))
        return found

    def _shortcuts(self) -> list[Shortcut]:
        rows, labels = self.labelled, self.table.class_numbers[self.labelled]
        if len(set(labels)) < 2:
            return []
        return [
            self.shortcut(one, rows) for one in find_shortcuts(self.slices, labels, self.units[rows], *SHORTCUT_LIMITS)
        ]

    def _splits(self) -> list[Split]:
        splits, classes = self.table.split_names, self.table.classes
        counts, sizes = Counter(zip(splits, self.table.class_numbers.tolist(), strict=True)), Counter(splits)
        return [
            Split(name or None, sizes[name], {of: counts[name, n] for n, of in enumerate(classes)})
            for name in in_split_order(sizes)
        ]

    def _images(self, groups: list[list[int]], leaking: list[int]) -> list[InspectedImage]:
        table, pictures = self.table, self.measured.pictures
        is_leak, labels = np.isin(range(len(self._rows)), leaking), table.class_numbers[self._rows]
        is_kept = leaks.keepers(groups, is_leak, self._split_numbers, labels, self._sides)
        images = []
        for row, (photo, split, cells) in enumerate(
            zip(self.photo_of, table.split_names, table.own_cells(), strict=True)
        ):
            picture = pictures[photo] if pictures and photo >= 0 else None
            images.append(
                InspectedImage(
                    path=self.names[row],
                    sha256=picture.sha256 if picture else "",
                    columns=cells,
                    class_name=self._class(row),
                    split=split or None,
                    width=picture.header.width if picture else 0,
                    height=picture.header.height if picture else 0,
                    is_kept=bool(photo >= 0 and is_kept[photo]),
                )
            )
        return images

    def _notes(self, not_judged: dict[str, str]) -> list[str]:
        notes = [f"Shortcuts and wrong labels were not looked for: {reason}." for reason in set(not_judged.values())]
        if not self.measured.pictures:
            notes.append("There are no pixels to look at, so only copies with nearly the same embedding were found.")
        if alike := int(np.sum(self.copies.scenes >= 0)):
            notes.append(
                f"{alike:,} images look nearly the same, as from a fixed camera, and are not counted as copies."
            )
        return notes
