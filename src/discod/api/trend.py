"""`trend`: from dated images to a `Trend`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.compare import MAX_CHECKS
from discod.api.embedding import embed_tables, open_encoder_for, require_width
from discod.arrays import Mask, Texts
from discod.changes.history import History
from discod.changes.over_time import Course, clearest_changes, count_tests, course_of, p_values_of
from discod.changes.samples import is_blank
from discod.encoders.cluster import require_ray
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import path_of
from discod.inputs.read import read_images
from discod.inputs.sets import read_set
from discod.inputs.table import ImageTable
from discod.inputs.timeline import DATE_NAMES, with_periods
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.trend.record import DatedImage, Power, TrendChange
from discod.results.trend.result import Trend
from discod.settings import DataOptions, as_list, check_count, check_seed
from discod.stats.intervals import Share
from discod.stats.permutation import ALPHA
from discod.vocabulary.built_in import load_vocabulary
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
    from scipy import sparse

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
    view = _View.of(table, sets, every)
    history = view.history

    shown, kinds, traits = history.candidates(
        load_vocabulary(model, progress=progress), namer, np.random.default_rng(seed), progress
    )
    changes: dict[str, TrendChange] = {}
    for group, p_value in clearest_changes(shown, kinds, history.periods, history.is_counted):
        course = view.course(members := shown[[group]].toarray()[0])
        is_rich = ((history.periods >= course.start) & (history.periods < course.end)) == (
            course.reached > course.usual
        )
        named = history.named(members, is_rich, traits[group] if group < len(traits) else None, namer)
        change = view.change(named.label, members, course, p_value)
        changes.setdefault(
            named.label, replace(change, confidence=named.confidence and round(named.confidence, 4), also=named.also)
        )
    followed = history.showing(checks, namer)
    tested = enumerate(p_values_of(sparse.csr_array(followed), history.periods, history.is_counted).tolist())
    if grouped := int(np.sum(~history.is_counted)):
        notes.append(
            f"The test counts each clip, unit or group of copies once, which leaves out {grouped:,} of the images."
        )
    return Trend(
        name=table.name,
        every=every,
        periods=view.periods,
        image_counts=np.bincount(history.periods)[view.first :].tolist(),
        changes=sorted(changes.values(), key=lambda change: change.p_value or 0),
        checks=[view.change(checks[n], followed[n], view.course(followed[n]), p_value) for n, p_value in tested],
        images=view.images(),
        skipped=sets[-1].skipped,
        reference=sets[0].name if view.first else None,
        notes=[note for one in tables[::-1] for note in one.notes] + notes + calibration_notes,
        model=model.record,
        seed=int(seed),
        power=view.power(count_tests(shown, kinds, history.periods, history.is_counted)),
        left_out=[entry for one in tables for entry in one.left_out],
        _held={one.sha256: one.source for one in sets[-1].pictures if not path_of(one.source)},
        _inputs=tuple(file for one in tables for file in one.inputs),
    )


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
    def of(cls, table: ImageTable, sets: Sequence[EmbeddedSet], every: str) -> "_View":
        readable, first = table.select(sets[-1].positions), len(sets) - 1
        used, periods = np.unique(_periods(readable), return_inverse=True)
        if len(used) + first < 2:
            raise DiscodError(f"All the readable images are of one {every}.")
        numbers = np.concatenate([np.zeros(len(sets[0].embeddings) * first, np.intp), periods + first])
        unread = Counter(_periods(table)) - Counter(_periods(readable))
        return cls(History(sets, numbers), first, used.tolist(), readable, readable.names(), unread)

    def power(self, tests: int) -> Power:
        history = self.history
        independent = np.bincount(history.periods, history.is_counted).astype(int).tolist()
        repeats = history.largest_repeats()[self.first :].tolist()
        return Power(independent[self.first :], repeats, sum(independent[: self.first]), tests, dict(self.unread))

    def course(self, members: Mask) -> Course:
        periods, is_counted = self.history.periods, self.history.is_counted
        return course_of(np.bincount(periods, members & is_counted), np.bincount(periods, is_counted))

    def change(self, label: str, members: Mask, course: Course, p_value: float) -> TrendChange:
        periods, own = self.history.periods, slice(-len(self.names), None)
        shares = (np.bincount(periods, members) / np.bincount(periods))[self.first :]
        sizes, holds = np.bincount(periods, self.history.is_counted)[self.first :], p_value <= ALPHA
        is_episode = course.shape == "episode" and course.end > self.first
        has_start = course.start > self.first or is_episode
        rows = np.flatnonzero(members[own])
        return TrendChange(
            label=label,
            shape=course.shape if is_episode or course.shape != "episode" else "step",
            since=self.periods[max(course.start - self.first, 0)] if has_start and holds else None,
            until=self.periods[course.end - 1 - self.first] if is_episode and holds else None,
            other_share=round(course.usual if is_episode or course.shape != "episode" else course.reached, 4),
            share=round(course.reached if is_episode or course.shape != "episode" else course.usual, 4),
            p_value=p_value,
            confidence=None,
            also=[],
            shares=shares.round(4).tolist(),
            intervals=[np.round(Share(*pair).interval(), 4).tolist() for pair in zip(shares, sizes, strict=True)],
            files=[self.names[row] for row in rows[np.argsort(periods[own][rows], kind="stable")]],
            holds=holds,
        )

    def images(self) -> list[DatedImage]:
        own, hashes = slice(-len(self.names), None), self.history.sets[-1].hashes or [""] * len(self.names)
        columns = (
            self.names,
            hashes,
            self.table.own_cells(),
            self.history.periods[own].tolist(),
            is_blank(self.history.levels)[own].tolist(),
        )
        return [
            DatedImage(path=name, sha256=key, columns=cells, period=self.periods[n - self.first], is_blank=blank)
            for name, key, cells, n, blank in zip(*columns, strict=True)
        ]
