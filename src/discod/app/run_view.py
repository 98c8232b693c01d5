"""A saved comparison, arranged for looking through. It holds each image's scores, and opens no image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.errors import DiscodError
from discod.records.comparison import MAP_AXES, Change, Check, Comparison, Concept, ImageSet, shows_column
from discod.report import comparison as words
from discod.report.evidence import changes_to_show, concepts_to_show, evidence_sentence
from discod.report.image_map import Dot, dots_of
from discod.store.exports import shows_columns


@dataclass(frozen=True)
class Images:
    """One set's images, as columns."""

    paths: Sequence[str | None]
    hashes: Sequence[str]
    rows: Indices
    scores: dict[str, np.ndarray]  # with the columns of yes and no

    def name(self, position: int) -> str:
        return Path(path).name if (path := self.paths[position]) else f"row {self.rows[position]}"


@dataclass(frozen=True)
class Focus:
    """Something to click on."""

    entry: Concept | Change | Check
    heading: str  # such as "Only A"
    home: int | None  # the set that it is said of

    @property
    def is_guess(self) -> bool:
        return not isinstance(self.entry, Check) and words.is_guess(self.entry)

    @property
    def title(self) -> str:
        return f"{self.heading}: {self.entry.label}{'?' * self.is_guess}"

    @property
    def has_heat_map(self) -> bool:
        """Not for what is measured on the pixels, such as blur."""
        return not (isinstance(self.entry, Change) and self.entry.confidence is None)


@dataclass(frozen=True)
class Column:
    set: int
    heading: str
    positions: list[int]
    is_to_compare: bool = False  # then paging ends with the other columns


class RunView:
    def __init__(self, comparison: Comparison, folder: Path, uploads: list[str | None] | None = None) -> None:
        """`uploads` are the keys of the sets that it was made from, if any."""
        self.comparison, self.folder, self.uploads = comparison, folder, uploads
        self.drawn: list[tuple[str, Path]] = []  # each picture with its concept's label

    @cached_property
    def images(self) -> list[Images]:
        return [_images(found, self.comparison, self.folder) for found in self.comparison.sets]

    def files_to_check(self) -> dict[str, list[str]]:
        if self.comparison.settings.get("unit"):
            raise DiscodError("This run counts related images as one (--unit), so use discod compare --check.")
        if not all(path for images in self.images for path in images.paths):
            raise DiscodError("This run has embeddings and no images, so use discod compare --check.")
        sets = zip(self.comparison.sets, self.images, strict=True)
        return {found.name: list(map(str, images.paths)) for found, images in sets}

    def with_checks_of(self, other: "RunView") -> "RunView":
        """This run's findings, with the checks of another comparison of the same images."""
        if any(list(own.hashes) != list(new.hashes) for own, new in zip(self.images, other.images, strict=True)):
            raise DiscodError("Some images are missing or have changed since the run.")
        view = RunView(replace(self.comparison, checks=other.comparison.checks), self.folder, self.uploads)
        keys = {key for check in other.comparison.checks for key in (check.id, shows_column(check.id))}
        view.drawn, view.images = (
            self.drawn,
            [
                replace(own, scores=own.scores | {key: values for key, values in new.scores.items() if key in keys})
                for own, new in zip(self.images, other.images, strict=True)
            ],
        )
        return view

    def headline_ids(self) -> list[str | None]:
        """What each headline leads to."""
        firsts = [self.comparison.shared[:1], *(found.distinct[:1] for found in self.comparison.sets)]
        return [first[0].id if first and first[0].id in self.choices else None for first in firsts]

    @cached_property
    def choices(self) -> dict[str, Focus]:
        """By id. Only findings are offered: no distinct word, if the sets do not differ."""
        result, names = self.comparison, [found.name for found in self.comparison.sets]
        listed = [Focus(concept, "Shared", None) for concept in result.shared if result.shared_is_notable]
        for position, found in enumerate(result.sets if result.verdict != "no_difference_found" else ()):
            listed += [Focus(concept, f"Only {found.name}", position) for concept in concepts_to_show(position, result)]
        listed += [
            Focus(change, f"More in {change.set}", names.index(change.set)) for change in changes_to_show(result)
        ]
        listed += [Focus(check, "Yours", check.strongest_in) for check in result.checks]
        return {focus.entry.id: focus for focus in listed}

    def sentence(self, focus: Focus) -> str:
        entry, result = focus.entry, self.comparison
        if isinstance(entry, Check):
            return f"“{entry.label}” {words.check_sentence(entry, result)}."
        doubt = " The word is a guess." * focus.is_guess
        if isinstance(entry, Change):
            return f"“{entry.label}” is in {words.change_sentence(entry, result)}.{doubt}"
        return f"“{entry.label}” is {evidence_sentence(entry, focus.home, result)}.{doubt}"

    def showing(self, focus: Focus, position: int) -> Mask | None:
        """Which images of a set show it, or None if only their order is known."""
        entry, images = focus.entry, self.images[position]
        if isinstance(entry, Change):
            return np.isin(images.rows, entry.rows) if position == focus.home else None
        return images.scores.get(shows_column(entry.id)) if entry.is_counted else None

    def columns(self, focus: Focus | None, everything: bool) -> list[Column]:
        """The set that a concept is said of comes first. Each lists the images that show it, or `everything`."""

        def column(position: int) -> Column:
            order, name = self._by_score(focus, position), self.comparison.sets[position].name
            if focus is None:
                return Column(position, f"{name}: all {len(order):,}", order.tolist())
            shows, is_away = self.showing(focus, position), focus.home not in (None, position)
            if shows is None or everything or (is_away and not shows.any()):
                purpose = ", to compare" * is_away
                return Column(
                    position,
                    f"{name}{purpose}: all {len(order):,}, by score",
                    order.tolist(),
                    is_away and not everything,
                )
            return Column(
                position, f"{name}: the {shows.sum():,} of {len(order):,} that show it", order[shows[order]].tolist()
            )

        return [column(n) for n in sorted(range(len(self.images)), key=lambda n: focus is None or n != focus.home)]

    def dots(self, focus: Focus | None) -> list[Dot]:
        def lit(position: int) -> Mask:
            count = len(self.images[position].rows)
            if focus is None:
                return np.ones(count, bool)
            return np.zeros(count, bool) if (shows := self.showing(focus, position)) is None else shows

        return dots_of(self._places, list(map(lit, range(len(self.images)))))

    @cached_property
    def _places(self) -> list[Array]:
        """For each set, [images, 2]. A run that was saved without a map is laid out by its first scores."""
        keys = self.images[0].scores
        axes = MAP_AXES if MAP_AXES[0] in keys else [key for key in keys if key.endswith("-1")][-2:]
        return [np.column_stack([images.scores[axis] for axis in axes]) for images in self.images] if axes[1:] else []

    def _by_score(self, focus: Focus | None, position: int) -> Indices:
        images = self.images[position]
        scores = images.scores.get(focus.entry.id) if focus else None
        return np.arange(len(images.rows)) if scores is None else np.argsort(-scores, kind="stable")


def _images(found: ImageSet, comparison: Comparison, folder: Path) -> Images:
    if found.scores_file is None:
        listed = found.images
        scores = {key: np.array([image.scores.get(key, 0) for image in listed]) for key in listed[0].scores}
        scores |= {key: np.array(shown) for key, shown in shows_columns(found, comparison).items()}
        return Images([i.path for i in listed], [i.sha256 for i in listed], np.array([i.row for i in listed]), scores)
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(folder / found.scores_file)
    except (OSError, ValueError) as error:
        raise DiscodError(f"Cannot read {folder / found.scores_file}.") from error
    texts = ("path", "sha256")
    paths, hashes = (table[key].to_pylist() if key in table.column_names else [""] * len(table) for key in texts)
    scores = {key: table[key].to_numpy() for key in table.column_names if key not in texts}
    return Images(paths, hashes, scores.pop("row"), scores)
