"""The first half of an inspection: what the pixels of every image show. No model is needed."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.curation.faults import find_faults
from discod.curation.near_copies import Copies, copies_by_embedding, find_copies
from discod.curation.pixel_shortcuts import PIXELS, find_pixel_shortcuts
from discod.curation.related import clips_of, joined
from discod.curation.shortcuts import Tie, TieSearch
from discod.curation.traits import trait_levels
from discod.encoders.embed import measure_set
from discod.inputs.collection import Collection
from discod.inputs.dataset import TEST, TRAIN, VALIDATION
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.find import FoundSet
from discod.inputs.images.packed import split_crop
from discod.progress import Progress
from discod.records.inspection import Duplicates, Fault, InspectedImage, Inspection, Leak, Shortcut, Split
from discod.stats.permutation import LEVEL

_FOR_EACH_CLASS, _LEAST_LEAD = 4, 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    """A photo is a row of the collection, except that all the boxes of one photo share it."""

    collection: Collection
    measured: EmbeddedSet  # the readable photos
    photo_of: Indices  # for each row; -1 if it cannot be read
    copies: Copies
    unreadable: list[Fault]

    @classmethod
    def of(cls, collection: Collection, progress: Progress) -> "Survey":
        rows = np.arange(len(collection.names))
        if collection.embedded and not collection.sources:
            return cls(collection, collection.embedded, rows, copies_by_embedding(collection.embedded.embeddings), [])
        names, sources = collection.names, collection.sources
        if collection.has_boxes:
            sources = [split_crop(Path(name))[0] for name in names]
            names = list(map(str, sources))
        keys = np.char.add(names, collection.splits) if collection.has_boxes else rows
        firsts, photos = np.unique(keys, return_index=True, return_inverse=True)[1:]
        found = FoundSet(collection.name, collection.name, [sources[n] for n in firsts], rows=np.arange(len(firsts)))
        measured, places = measure_set(found, progress), np.full(len(firsts), -1)
        assert measured.miniatures is not None
        places[measured.rows] = np.arange(len(measured.pictures))
        lost = zip(firsts[places < 0], measured.skipped, strict=True)
        unreadable = [Fault(names[row], "unreadable", file.reason) for row, file in lost]
        copies = find_copies(measured.miniatures, measured.hashes, progress)
        return cls(collection, measured, places[photos], copies, unreadable)

    @cached_property
    def readable(self) -> Indices:
        return np.flatnonzero(self.photo_of >= 0)

    @cached_property
    def units(self) -> Indices:
        """For each row. Copies, the boxes of a photo and the user's units are no independent evidence."""
        return joined(
            joined(self.copies.groups, clips_of(self.measured.pictures))[self.photo_of], self.collection.units
        )

    @cached_property
    def levels(self) -> Array:
        return trait_levels(self.measured, float(np.median(self._sides)))

    @cached_property
    def faults(self) -> dict[str, Mask]:
        return find_faults(self.levels, self._sides) if self.collection.sources else {}

    def search(self, rows: Indices, generator: np.random.Generator) -> TieSearch:
        """The pixels and the words share the level."""
        labels, units = self.collection.labels[rows], self.units[rows]
        return TieSearch.of(labels, units, generator, _FOR_EACH_CLASS, _LEAST_LEAD, LEVEL / 2)

    def shortcut(self, tie: Tie, rows: Indices) -> Shortcut:
        inside, names = self.collection.labels[rows] == tie.label, self.collection.names
        return Shortcut(
            tie.mark.label,
            self.collection.classes[tie.label],
            tie.mark.kind,
            share=round(tie.share, 4),
            other_share=round(tie.other_share, 4),
            accuracy=round((1 + tie.share - tie.other_share) / 2, 4),
            p_value=tie.p_value,
            confidence=None if tie.mark.kind == PIXELS else round(tie.mark.confidence, 4),
            also=list(tie.mark.also),
            files=[names[row] for row in rows[tie.has & inside]],
            other_files=[names[row] for row in rows[tie.has & ~inside]],
        )

    def inspection(self, seed: int) -> Inspection:
        collection, groups = self.collection, self._groups()
        leaks = self._leaks(groups)
        duplicates = sorted(
            map(self._duplicates, groups), key=lambda group: (not group.labels_conflict, -len(group.files))
        )
        held = zip(collection.names, collection.sources, strict=False)
        return Inspection(
            name=collection.name,
            classes=collection.classes,
            leaks=sorted(leaks.values(), key=lambda leak: (leak.split != TEST, leak.twin_split != TRAIN)),
            duplicates=duplicates,
            shortcuts=self._shortcuts(np.random.default_rng(seed)),
            faults=self.unreadable
            + [self._fault(n, kind) for kind, has in self.faults.items() for n in np.flatnonzero(has).tolist()],
            splits=self._splits(),
            images=self._images(groups, set(leaks)),
            notes=collection.notes + self._notes(),
            seed=int(seed),
            _in_memory={name: source for name, source in held if not isinstance(source, Path)},
        )

    @cached_property
    def _rows(self) -> Indices:
        """For each photo, its first row."""
        return self.readable[np.unique(self.photo_of[self.readable], return_index=True)[1]]

    @cached_property
    def _sides(self) -> Array:
        return np.array([min(picture.header.width, picture.header.height) for picture in self.measured.pictures], float)

    def _path(self, photo: int) -> str:
        collection = self.collection
        return (
            str(self.measured.pictures[photo].source) if collection.has_boxes else collection.names[self._rows[photo]]
        )

    def _split(self, photo: int) -> str:
        return self.collection.splits[self._rows[photo]]

    def _class(self, row: int) -> str | None:
        return self.collection.classes[label] if (label := self.collection.labels[row]) >= 0 else None

    def _fault(self, photo: int, kind: str) -> Fault:
        header = self.measured.pictures[photo].header
        return Fault(self._path(photo), kind, f"{header.width}×{header.height}" * (kind == "tiny"))

    def _groups(self) -> list[list[int]]:
        members: dict[int, list[int]] = {}
        for photo, first in enumerate(self.copies.groups.tolist()):
            members.setdefault(first, []).append(photo)
        return [sorted(group, key=lambda photo: self._split(photo) != TRAIN) for group in members.values() if group[1:]]

    def _duplicates(self, group: list[int]) -> Duplicates:
        labels = [None if self.collection.has_boxes else self._class(self._rows[photo]) for photo in group]
        splits = [self._split(photo) or None for photo in group]
        return Duplicates(list(map(self._path, group)), labels, splits, len(set(labels) - {None}) > 1)

    def _leaks(self, groups: list[list[int]]) -> dict[int, Leak]:
        """By photo. Its twin is a training image if there is one, and one that was matched directly if there is one."""
        linked, leaks = dict[int, list[int]](), {}
        for first, second in self.copies.links.tolist():
            linked.setdefault(first, []).append(second)
            linked.setdefault(second, []).append(first)
        for group in groups:
            firsts = {self._split(photo): photo for photo in reversed(group)}
            for photo in (photo for photo in group if self._split(photo) in (VALIDATION, TEST)):
                near = (*linked.get(photo, ()), *firsts.values())
                if others := [other for other in near if self._split(other) not in ("", self._split(photo))]:
                    twin = min(others, key=lambda other: self._split(other) != TRAIN)
                    leaks[photo] = Leak(self._path(photo), self._split(photo), self._path(twin), self._split(twin))
        return leaks

    def _shortcuts(self, generator: np.random.Generator) -> list[Shortcut]:
        rows = self.readable[self.collection.labels[self.readable] >= 0]
        if self.measured.miniatures is None or len(set(self.collection.labels[rows])) < 2:
            return []
        headers, greys = [picture.header for picture in self.measured.pictures], self.measured.miniatures["grey"]
        ties = find_pixel_shortcuts(self.search(rows, generator), self.levels, headers, greys, self.photo_of[rows])
        return sorted((self.shortcut(tie, rows) for tie in ties), key=lambda shortcut: -shortcut.accuracy)

    def _splits(self) -> list[Split]:
        collection, order = self.collection, {TRAIN: 0, VALIDATION: 1, TEST: 2}
        counts, sizes = (
            Counter(zip(collection.splits, collection.labels.tolist(), strict=True)),
            Counter(collection.splits),
        )
        return [
            Split(name or None, sizes[name], {of: counts[name, n] for n, of in enumerate(collection.classes)})
            for name in sorted(sizes, key=lambda name: (order.get(name, len(order)), name))
        ]

    def _images(self, groups: list[list[int]], leaks: set[int]) -> list[InspectedImage]:
        """Of each group of copies, the largest with its commonest label is kept, from the training split if any."""
        collection, pictures, dropped = self.collection, self.measured.pictures, {-1, *leaks}
        for group in groups:
            votes = Counter(label for photo in group if (label := collection.labels[self._rows[photo]]) >= 0)
            merits = {
                photo: (
                    self._split(photo) == TRAIN,
                    votes[collection.labels[self._rows[photo]]],
                    *self._sides[photo : photo + 1],
                )
                for photo in group
                if photo not in leaks
            }
            dropped.update(sorted(merits, key=merits.__getitem__, reverse=True)[1:])

        def image(row: int, photo: int) -> InspectedImage:
            others = {name: values[row] for name, values in collection.columns.items()}
            record = InspectedImage(
                collection.names[row],
                "",
                self._class(row),
                collection.splits[row] or None,
                0,
                0,
                photo not in dropped,
                False,
                others,
            )
            if photo < 0 or not pictures:
                return record
            header = pictures[photo].header
            return replace(record, sha256=pictures[photo].sha256, width=header.width, height=header.height)

        return [image(*entry) for entry in enumerate(self.photo_of.tolist())]

    def _notes(self) -> list[str]:
        collection, notes = self.collection, []
        if not collection.sources:
            notes.append("There are no pixels to look at, so only copies with nearly the same embedding were found.")
        if alike := int(self.copies.is_one_scene.sum()):
            notes.append(
                f"{alike:,} images look nearly the same, as from a fixed camera, and are not counted as copies."
            )
        if collection.units and not collection.has_boxes:
            pairs = {pair for pair in zip(collection.units, collection.splits, strict=True) if pair[1]}
            if spread := sorted(unit for unit, count in Counter(unit for unit, _ in pairs).items() if count > 1):
                notes.append(
                    f"Units that lie in several splits leak too ({len(spread):,} in all, such as {spread[0]!r})."
                )
        return notes
