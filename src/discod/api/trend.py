"""`trend`: from dated images to a `Trend`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.api.compare import MAX_CHECKS
from discod.api.embedding import embed_sets, open_encoder_for, require_width
from discod.arrays import Mask
from discod.changes.history import History
from discod.changes.over_time import Course, clearest_changes, course_of, p_values_of
from discod.changes.samples import is_blank
from discod.encoders.cluster import require_ray
from discod.errors import DiscodError
from discod.inputs.dataset import Columns
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.decode import path_of
from discod.inputs.layouts import LayoutOptions
from discod.inputs.sets import Given, open_set
from discod.inputs.timeline import Timeline, read_timeline
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.progress import Progress, silent
from discod.records.trend import DatedImage, Trend, TrendChange
from discod.settings import TableOptions, Where, as_list, check_count, check_seed, conditions
from discod.stats.intervals import Share
from discod.stats.permutation import LEVEL
from discod.vocabulary.built_in import load_vocabulary
from discod.vocabulary.phrasebook import load_phrasebook


def trend(
    data: Any,
    by: str | None = None,
    *,
    every: str | None = None,
    reference: Any = None,
    check: str | Sequence[str] = (),
    day_first: bool | None = None,
    where: Where = (),
    unit: str | None = None,
    path_column: str | None = None,
    image_folder: str | os.PathLike[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    ray: str | None = None,
    progress: Progress | None = None,
) -> Trend:
    """Say which kinds of image became more or less common over time, since when, and in which files.

    Args:
        data: A table with dates, a folder of dated folders, or photos or videos that hold the time they were taken.
        by: The table's column of dates, if it has an unusual name. For a folder, "exif" prefers the photos' own dates.
        every: "hour", "day", "week" or "month". The default suits the span.
        reference: A saved reference, or any one set, that stands for the time before the first period.
        check: Your own words, such as "snow", to follow too.
        day_first: For dates such as 03/04/2026, where none of them tells.

    The other arguments are as in `compare`.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    from scipy import sparse

    progress, checks, notes = progress or silent, as_list(check), list[str]()
    check_seed(seed)
    check_count("checks", len(checks) or 1, MAX_CHECKS)
    if ray is not None:
        require_ray()
    folder = Path(image_folder) if image_folder else None
    timeline = read_timeline(
        data, by, every, day_first, LayoutOptions((), (), Columns(path_column, unit=unit), folder, conditions(where))
    )
    given = [
        *(open_set(reference, "reference", TableOptions(), notes) if reference is not None else ()),
        _dated(timeline),
    ]
    if len(timeline.periods) + len(given) < 3:
        raise DiscodError(
            f"All the images are of one {timeline.every}: choose shorter periods (--every), or give a --reference."
        )

    model = open_encoder_for(given, encoder, device, precision, ray)
    calibration, calibration_notes = calibration_for(model.record)
    namer, sets = Namer.of(load_phrasebook(model, progress), calibration), embed_sets(given, model, ray, progress)
    for images in sets:
        require_width(images, namer.book.vocabulary, model)
    view = _View.of(timeline, sets)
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
        name=timeline.collection.name,
        every=timeline.every,
        periods=view.periods,
        image_counts=np.bincount(history.periods)[view.first :].tolist(),
        changes=sorted(changes.values(), key=lambda change: change.p_value),
        checks=[view.change(checks[n], followed[n], view.course(followed[n]), p_value) for n, p_value in tested],
        images=view.images(),
        skipped=sets[-1].skipped,
        reference=sets[0].name if view.first else None,
        notes=timeline.notes + notes + calibration_notes,
        model=model.record,
        seed=int(seed),
        _in_memory={
            name: p.source for name, p in zip(view.names, sets[-1].pictures, strict=False) if not path_of(p.source)
        },
    )


def _dated(timeline: Timeline) -> Given:
    collection, rows = timeline.collection, timeline.rows
    if collection.embedded is None:
        return timeline.files()
    given = replace(collection.embedded, units=collection.units, rows=np.arange(len(collection.names)))
    return given if len(rows) == len(collection.names) else replace(given.only(rows), rows=np.arange(len(rows)))


@dataclass(frozen=True, eq=False)
class _View:
    """The history by the names of its periods and images, without the reference."""

    history: History
    first: int  # the number of the first dated period: 1 after a reference
    periods: list[str]
    names: list[str]

    @classmethod
    def of(cls, timeline: Timeline, sets: Sequence[EmbeddedSet]) -> "_View":
        rows, first = np.asarray(sets[-1].rows), len(sets) - 1
        used, periods = np.unique(timeline.period_of[rows], return_inverse=True)
        if len(used) + first < 2:
            raise DiscodError(f"All the readable images are of one {timeline.every}.")
        paths = [path_of(picture.source) for picture in sets[-1].pictures] or [None] * len(rows)
        names = [path or timeline.collection.names[row] for path, row in zip(paths, timeline.rows[rows], strict=True)]
        numbers = np.concatenate([np.zeros(len(sets[0].embeddings) * first, np.intp), periods + first])
        return cls(History(sets, numbers), first, [timeline.periods[n] for n in used], names)

    def course(self, members: Mask) -> Course:
        periods, is_counted = self.history.periods, self.history.is_counted
        return course_of(np.bincount(periods, members & is_counted), np.bincount(periods, is_counted))

    def change(self, label: str, members: Mask, course: Course, p_value: float) -> TrendChange:
        periods, own = self.history.periods, slice(-len(self.names), None)
        shares = (np.bincount(periods, members) / np.bincount(periods))[self.first :]
        sizes, holds = np.bincount(periods, self.history.is_counted)[self.first :], p_value <= LEVEL
        is_episode = course.shape == "episode" and course.end > self.first
        has_start = course.start > self.first or is_episode
        rows = np.flatnonzero(members[own])
        return TrendChange(
            label=label,
            shape=course.shape if is_episode or course.shape != "episode" else "step",
            since=self.periods[max(course.start - self.first, 0)] if has_start and holds else None,
            until=self.periods[course.end - 1 - self.first] if is_episode and holds else None,
            usual_share=round(course.usual if is_episode or course.shape != "episode" else course.reached, 4),
            reached_share=round(course.reached if is_episode or course.shape != "episode" else course.usual, 4),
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
        columns = self.names, hashes, self.history.periods[own].tolist(), is_blank(self.history.levels)[own].tolist()
        return [
            DatedImage(name, key, self.periods[n - self.first], blank)
            for name, key, n, blank in zip(*columns, strict=True)
        ]
