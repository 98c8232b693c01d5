"""The first half of an inspection: what the pixels of every image show, with the backbone's help if there is one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Mask, as_objects
from discod.curation import leaks
from discod.curation.faults import find_faults
from discod.curation.near_copies import Copies, copies_by_embedding, find_copies
from discod.curation.neighbours import Graph
from discod.curation.pixel_statistics import pixel_levels
from discod.curation.related import joined, related_groups
from discod.encoders.embed import given_features, measure_set, with_thumbnails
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

_MIN_FRAMES = 10  # different pictures in a chain of near copies, from which it is called a clip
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
    def of(
        cls, table: ImageTable, progress: Progress, backbone: Callable[[ImageTable], EmbeddedSet] | None = None
    ) -> "PixelInspection":
        """`backbone` embeds and measures a table's images. Without it, they are only measured."""
        names, rows = table.names(), np.arange(len(table))
        if table.given and (table.sources is None or table.missing.mean() > 0.5):  # embeddings often outlive images
            given = replace(given_features(table), pictures=[], pixels=None)
            return cls(table, names, given, rows, copies_by_embedding(given.embeddings, Graph.of(given.embeddings)), [])

        firsts = photos = rows
        whole = table
        if table.has_boxes:
            keys = as_objects(photo_of(name) + split for name, split in zip(names, table.split_names, strict=True))
            firsts, photos = np.unique(keys, return_index=True, return_inverse=True)[1:]
            whole = replace(table.select(firsts), sources=as_objects(Path(photo_of(names[row])) for row in firsts))
        measured = with_thumbnails(backbone(whole), progress) if backbone else measure_set(whole, progress)
        places = np.full(len(firsts), -1)
        places[measured.positions] = np.arange(len(measured.pictures))
        lost = zip(firsts[places < 0], measured.skipped, strict=True)
        unreadable = [Fault(photo_of(names[row]), "unreadable", file.reason) for row, file in lost]
        vectors = given_features(table).embeddings[measured.positions] if table.given else measured.embeddings
        return cls(table, names, measured, places[photos], _copies_in(measured, vectors, progress), unreadable)

    def only(self, rows: Indices, table: ImageTable, progress: Progress) -> "PixelInspection":
        """Return the inspection of some readable rows, which make up `table`, without decoding them again."""
        photos, places = np.unique(self.photo_of[rows], return_inverse=True)
        measured = self.measured.only(photos)
        copies = _copies_in(measured, measured.embeddings, progress)
        return PixelInspection(table, table.names(), measured, places, copies, [])

    @cached_property
    def readable(self) -> Indices:
        """The rows that a model can judge: in a detection set, the boxes."""
        is_whole = np.array([self.table.has_boxes and photo_of(name) == name for name in self.names])
        return np.flatnonzero((self.photo_of >= 0) & ~is_whole)

    @cached_property
    def units(self) -> Indices:
        """For each row. Copies, the boxes of a photo and the user's units are no independent evidence."""
        photos = replace(self.measured, embeddings=self.measured.embeddings[:, :0], units=None)
        return joined(related_groups(photos, self.copies.related)[self.photo_of], self.table.units)

    @cached_property
    def levels(self) -> Array:
        return pixel_levels(self.measured, float(np.median(self._sides)))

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
        found = self.of_files(seed)
        return found if found.not_judged else replace(found, shortcuts=self._shortcuts())

    def of_files(self, seed: int, drops_leaks: bool = True) -> Inspection:
        """Return the inspection without its shortcuts."""
        table, groups = self.table, leaks.members_of(self.copies.groups, self._split_numbers)
        found = self._leaks(groups)
        duplicates = list(map(self._duplicates, groups))
        look_alikes = list(map(self._duplicates, leaks.members_of(self.copies.scenes, self._split_numbers)))
        near = [
            group
            for group in leaks.members_of(self.copies.related, self._split_numbers)
            if np.ptp(self.copies.groups[group])
        ]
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
            near_copies=sorted(map(self._duplicates, near), key=lambda group: -len(group.files)),
            shortcuts=[],
            faults=self.unreadable + faults,
            splits=self._splits(),
            images=self._images(groups, found if drops_leaks else {}),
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

        copies, splits, hashes = self.copies, self._split_numbers, self.measured.hashes
        related = copies.related
        pictures = np.bincount(related[np.unique(copies.groups)], minlength=len(related))

        def leak(photo: int, twin: int, unit: str | None = None) -> Leak:
            kinds = {
                "unit": unit is not None,
                "exact": bool(hashes) and hashes[photo] == hashes[twin],
                "edited": copies.groups[photo] == copies.groups[twin],
                "frame": pictures[related[photo]] >= _MIN_FRAMES,
            }
            kind = next((kind for kind, holds in kinds.items() if holds), "near")
            return Leak(self._path(photo), self._split(photo), self._path(twin), self._split(twin), unit, kind)

        clips, links = leaks.members_of(copies.clips, splits), np.vstack([copies.links, copies.near])
        twins = leaks.twins_by_copy(groups + clips, links, splits)
        found = {photo: leak(photo, twin) for photo, twin in twins.items()}
        if self.table.units is not None:
            units = self.table.units[self._rows].tolist()
            for photo, twin in leaks.twins_by_unit(units, splits).items():
                if photo not in twins or splits[twins[photo]] > splits[photo]:
                    found[photo] = leak(photo, twin, units[photo])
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

    def _images(self, groups: list[list[int]], found: dict[int, Leak]) -> list[InspectedImage]:
        table, pictures = self.table, self.measured.pictures
        # Of a picture in validation and in test, both leak, and the earlier split keeps it.
        order = [TRAIN, *in_split_order(set(table.split_names) - {"", TRAIN})]
        later = [photo for photo, leak in found.items() if order.index(leak.twin_split) < order.index(leak.split)]
        is_leak = np.isin(range(len(self._rows)), later)
        labels = np.full(len(self._rows), -1) if table.has_boxes else table.class_numbers[self._rows]
        boxes = np.bincount(self.photo_of[self.readable], minlength=len(self._rows))
        is_kept, homes = leaks.keepers(groups, is_leak, self._split_numbers, labels, boxes, self._sides)
        images = []
        for row, (photo, split, cells) in enumerate(
            zip(self.photo_of, table.split_names, table.own_cells(), strict=True)
        ):
            picture = pictures[photo] if pictures and photo >= 0 else None
            home = self._split(homes[photo]) if photo >= 0 else split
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
                    moved_to=home if home != split else None,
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


def _copies_in(photos: EmbeddedSet, embeddings: Array, progress: Progress) -> Copies:
    assert photos.thumbnails is not None
    # By their bytes, so that a set that was written again under other names has the same copies.
    order = np.argsort(photos.hashes, kind="stable")
    graph = Graph.of(embeddings, order) if embeddings.shape[1] and len(embeddings) > 1 else None
    return find_copies(photos.thumbnails, photos.hashes, progress, graph)
