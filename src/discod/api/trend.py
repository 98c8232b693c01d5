"""`trend`: from dated images to a `Trend`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.compare import MAX_CHECKS
from discod.api.embedding import embed_tables, open_encoder_for, require_width
from discod.arrays import Texts
from discod.curation.pixel_statistics import is_blank
from discod.encoders.cluster import require_ray
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import path_of
from discod.inputs.read import read_images
from discod.inputs.sets import read_set
from discod.inputs.table import ImageTable, unique_headings
from discod.inputs.timeline import DATE_NAMES, with_periods
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.finding import group_label
from discod.results.trend.record import DatedImage, Power, TrendChange
from discod.results.trend.result import Trend
from discod.settings import DataOptions, as_list, check_count, check_seed
from discod.slices.history import History
from discod.slices.population import Population
from discod.slices.significance import MIN_PERIODS, SliceTest
from discod.slices.slice import Slice
from discod.stats.intervals import Share
from discod.stats.permutation import ALPHA
from discod.vocabulary.phrasebook import load_phrasebook


def trend(
    data: Any,
    by: Annotated[
        str | None, Flag('The column of dates. For a folder, "exif" prefers the photos\' own.', "COLUMN")
    ] = None,
    *,
    every: Annotated[str | None, Flag("The default suits the span.", "hour|day|week|month")] = None,
    reference: Annotated[Any, Flag("What came before the first period: a saved reference, or any set.", "SET")] = None,
    check: options.Checks = (),
    day_first: Annotated[bool | None, Flag("How to read 03/04/2026.", names=("--day-first/--month-first",))] = None,
    where: options.Where = (),
    unit: options.Unit = None,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
    progress: Progress | None = None,
) -> Trend:
    """Return which kinds of image became more or less common over time, since when, and in which files.

    Args:
        data: A table with dates, a folder of dated folders, or photos or videos that hold the time they were taken.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    progress, checks, notes = progress or silent, as_list(check), list[str]()
    check_seed(seed)
    check_count("checks", len(checks) or 1, MAX_CHECKS)
    if ray is not None:
        require_ray()
    reading = DataOptions(where, unit, path_column, image_folder, header_names=[by] if by else DATE_NAMES)
    table, every = with_periods(read_images(data, reading).only_boxes(), by, every, day_first)
    if not table.given and table.missing.all():
        table.require_files()
    tables = [table] if reference is None else [read_set(reference, "reference", DataOptions()), table]
    if len(set(_periods(table))) + len(tables) < 3:
        raise DiscodError(
            f"All the images are of one {every}: choose shorter periods (--every), or give a --reference."
        )

    model = open_encoder_for(tables, encoder, device, precision, ray)
    calibration, calibration_notes = calibration_for(model.record)
    namer = Namer.of(load_phrasebook(model, progress), calibration)
    require_width(tables, namer.book.vocabulary, model)
    sets = embed_tables(tables, model, ray, progress)
    view = _View.of(tables, sets, every)
    history = view.history

    found, test = history.changes(namer)
    changes = [view.change(change.slice, change.p_value, test) for change in found]
    if grouped := len(history.periods) - int(history.independent_counts.sum()):
        notes.append(
            f"The test counts each clip, unit or group of copies once, which leaves out {grouped:,} of the images."
        )
    if len(view.periods) + view.first < MIN_PERIODS:
        notes.append(f"With under {MIN_PERIODS} periods, a change may be no more than what differs between any two.")
    return Trend(
        name=table.name,
        every=every,
        periods=view.periods,
        image_counts=np.bincount(history.periods)[view.first :].tolist(),
        changes=_told_apart(sorted(changes, key=lambda change: change.p_value or 0)),
        checks=[view.change(check, p_value, test) for check, p_value in history.checks(checks, namer, found)],
        images=view.images(),
        skipped=sets[-1].skipped,
        reference=sets[0].name if view.first else None,
        notes=[note for one in tables[::-1] for note in one.notes] + notes + calibration_notes,
        model=model.record,
        seed=int(seed),
        power=view.power(test.count),
        left_out=[entry for one in tables for entry in one.left_out],
        _held={one.sha256: one.source for one in sets[-1].pictures if not path_of(one.source)},
        _inputs=tuple(file for one in tables for file in one.inputs),
    )


def _told_apart(changes: list[TrendChange]) -> list[TrendChange]:
    """Return the changes with a label of its own for each, though two groups are of one size."""
    labels = unique_headings(change.label for change in changes)
    return [replace(change, label=label) for change, label in zip(changes, labels, strict=True)]


def _periods(table: ImageTable) -> Texts:
    assert table.periods is not None
    return table.periods


@dataclass(frozen=True, eq=False)
class _View:
    """The history by the names of its periods and images, without the reference."""

    history: History
    first: int  # the number of the first dated period: 1 after a reference
    periods: list[str]
    table: ImageTable  # the readable rows
    names: list[str]
    unread: Counter[str]  # by period

    @classmethod
    def of(cls, tables: Sequence[ImageTable], sets: Sequence[EmbeddedSet], every: str) -> "_View":
        table = tables[-1]
        readable, first = table.select(sets[-1].positions), len(sets) - 1
        used, periods = np.unique(_periods(readable), return_inverse=True)
        if len(used) + first < 2:
            raise DiscodError(f"All the readable images are of one {every}.")
        numbers = np.concatenate([np.zeros(len(sets[0].embeddings) * first, np.intp), periods + first])
        unread = Counter(_periods(table)) - Counter(_periods(readable))
        return cls(
            History(Population.of(sets, tables), numbers), first, used.tolist(), readable, readable.names(), unread
        )

    def power(self, tests: int) -> Power:
        history = self.history
        independent = history.independent_counts.tolist()
        repeats = history.largest_repeats()[self.first :].tolist()
        return Power(independent[self.first :], repeats, sum(independent[: self.first]), tests, dict(self.unread))

    def change(self, found: Slice, p_value: float, test: SliceTest) -> TrendChange:
        members, change_point = found.members, self.history.change_point(found, test)
        periods, own = self.history.periods, slice(-len(self.names), None)
        shares = (np.bincount(periods, members) / np.bincount(periods))[self.first :]
        sizes, holds = self.history.independent_counts[self.first :], p_value <= ALPHA
        is_episode = change_point.shape == "episode" and change_point.end > self.first
        # An episode within the reference shows, in the periods, as a step the other way.
        is_reversed = change_point.shape == "episode" and not is_episode
        usual, reached = change_point.usual, change_point.reached
        has_start = change_point.start > self.first or is_episode
        rows = np.flatnonzero(members[own])
        return TrendChange(
            label=found.label or group_label(len(rows)),
            shape="step" if is_reversed else change_point.shape,
            since=self.periods[max(change_point.start - self.first, 0)] if has_start and holds else None,
            until=self.periods[change_point.end - 1 - self.first] if is_episode and holds else None,
            other_share=round(reached if is_reversed else usual, 4),
            share=round(usual if is_reversed else reached, 4),
            p_value=p_value,
            confidence=found.confidence,
            also=list(found.also),
            shares=shares.round(4).tolist(),
            intervals=[np.round(Share(*pair).interval(), 4).tolist() for pair in zip(shares, sizes, strict=True)],
            files=[self.names[row] for row in rows[np.argsort(periods[own][rows], kind="stable")]],
            holds=holds,
        )

    def images(self) -> list[DatedImage]:
        own, hashes = slice(-len(self.names), None), self.history.population.sets[-1].hashes or [""] * len(self.names)
        columns = (
            self.names,
            hashes,
            self.table.own_cells(),
            self.history.periods[own].tolist(),
            is_blank(self.history.population.levels)[own].tolist(),
        )
        return [
            DatedImage(path=name, sha256=key, columns=cells, period=self.periods[n - self.first], is_blank=blank)
            for name, key, cells, n, blank in zip(*columns, strict=True)
        ]
