"""A saved comparison, arranged for looking through. It holds each image's scores, and opens no image."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.errors import DiscodError
from discod.results.cards import Card
from discod.results.comparison import view as words
from discod.results.comparison.image_map import Dot, dots_of
from discod.results.comparison.record import MAP_AXES, Change, Check, Concept
from discod.results.comparison.result import Comparison
from discod.results.comparison.scores import Scores, shows_column
from discod.results.comparison.view import changes_to_show, concepts_to_show
from discod.vocabulary.grammar import starts_with_negation


@dataclass(frozen=True)
class Focus:
    """Something to click on."""

    entry: Concept | Change | Check
    heading: str  # such as "Only in A"
    home: int | None  # the set that it is said of

    @property
    def title(self) -> str:
        is_unnamed = isinstance(self.entry, Change) and self.entry.is_unnamed
        return f"{self.heading}: {'no good word' if is_unnamed else self.entry.worded}"

    @property
    def is_counted(self) -> bool:
        return isinstance(self.entry, Change) or self.entry.is_counted

    @property
    def has_heat_map(self) -> bool:
        """Not for what is measured on the pixels, such as blur, nor for what an image lacks."""
        if isinstance(self.entry, Check):
            return not starts_with_negation(self.entry.label)
        return not (isinstance(self.entry, Change) and self.entry.confidence is None)


@dataclass(frozen=True)
class Column:
    set: int
    heading: str
    positions: list[int]
    is_to_compare: bool = False  # then paging ends with the other columns


class RunView:
    def __init__(
        self, comparison: Comparison, folder: Path, uploads: list[tuple[str, int] | None] | None = None
    ) -> None:
        """`uploads` are the key and the size of each set that it was made from, if any."""
        self.comparison, self.folder, self.uploads = comparison, folder, uploads
        self.drawn: list[tuple[str, Path]] = []  # each picture with its concept's label

    @cached_property
    def images(self) -> list[Scores]:
        return self.comparison._scores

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
                replace(own, values=own.values | {key: values for key, values in new.values.items() if key in keys})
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
        listed = [
            Focus(concept, "Shared", None) for concept in words.printed(result.shared) if result.shared_is_notable
        ]
        for position, found in enumerate(result.sets if result.verdict != "no_difference_found" else ()):
            for concept in words.printed(concepts_to_show(position, result)):
                listed.append(Focus(concept, f"{words.heading_of(concept, position)} {found.name}", position))
        listed += [
            Focus(change, f"More in {change.set}", names.index(change.set)) for change in changes_to_show(result)
        ]
        listed += [Focus(check, "Yours", check.strongest_in) for check in result.checks]
        return {focus.entry.id: focus for focus in listed}

    def card(self, focus: Focus) -> Card:
        return words.card_of(focus.entry, focus.home, self.comparison)

    def showing(self, focus: Focus, position: int) -> Mask | None:
        """Which images of a set show it, or None if only their order is known."""
        entry, images = focus.entry, self.images[position]
        if isinstance(entry, Change):
            return np.isin(images.rows, entry.rows) if position == focus.home else None
        return images.values.get(shows_column(entry.id)) if entry.is_counted else None

    def columns(self, focus: Focus | None, everything: bool) -> list[Column]:
        """The set that a concept is said of comes first. Each lists the images that show it, or `everything`."""

        def column(position: int) -> Column:
            order, name = self._by_score(focus, position), self.comparison.sets[position].name
            if focus is None:
                return Column(position, f"{name}: all {len(order):,}", order.tolist())
            shows, is_away = self.showing(focus, position), focus.home not in (None, position)
            if shows is None or everything or (is_away and not shows.any()):
                purpose = ", to compare" if is_away else ""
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
            if focus is None or not focus.is_counted:
                return np.ones(count, bool)
            return np.zeros(count, bool) if (shows := self.showing(focus, position)) is None else shows

        return dots_of(self._places, list(map(lit, range(len(self.images)))))

    @cached_property
    def _places(self) -> list[Array]:
        """For each set, [images, 2]."""
        placed = [images.values for images in self.images if MAP_AXES[0] in images.values]
        return [np.column_stack([values[axis] for axis in MAP_AXES]) for values in placed]

    def _by_score(self, focus: Focus | None, position: int) -> Indices:
        images = self.images[position]
        scores = images.values.get(focus.entry.id) if focus else None
        return np.arange(len(images.rows)) if scores is None else np.argsort(-scores, kind="stable")
