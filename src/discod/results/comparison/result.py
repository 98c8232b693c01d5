"""`Comparison`: its tables, its gate, and how earlier records are read."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from rich.console import RenderableType

from discod.files import write_atomically
from discod.inputs.embedded import Skipped
from discod.inputs.images.packed import is_unchanged
from discod.results import gate
from discod.results.cards import Card
from discod.results.comparison import view
from discod.results.comparison.diffusion_record import read_records
from discod.results.comparison.diffusion_view import sheets
from discod.results.comparison.image_map import dots_of
from discod.results.comparison.record import MAP_AXES, Check, ComparisonRecord, ImageRecord, ideas_of, shares_of
from discod.results.comparison.scores import Scores, scores_of, shows_column
from discod.results.folder import CHANGES, CONCEPTS, RECORDS, REPORT, scores_file
from discod.results.gate import Gate, Move
from discod.results.page import thumbnail_side
from discod.results.result import image_file
from discod.results.tables import Cells, names_in, spreadsheet
from discod.results.text import p_text, short_paths

_CHANGE_FIELDS = ("label", "set", "trend", "share", "other_share", "p_value")


@dataclass(frozen=True, kw_only=True)
class Comparison(ComparisonRecord):
    """What sets of images share and what sets each apart. Lists of concepts are ranked, best first."""

    def gate(self, *, fail_if_different: bool = False, fail_above: float | str | None = None) -> Gate:
        """Return whether the sets have drifted. Either condition is enough to fail."""
        limit = gate.MAX_UNREAD if fail_above is None else gate.share_of(fail_above)
        checks = []
        if fail_above is not None:
            checks.append(self._judge_moves(limit))
        if fail_if_different and self.p_value is not None:
            test = p_text(self.p_value)
            differs = self.verdict == "different"
            checks.append(
                gate.failed(f"the sets differ ({test})")
                if differs
                else gate.passed(f"no difference was found ({test})")
            )
        if fail_if_different or fail_above is not None:
            checks += self._obstacles(limit)
        return gate.decide(checks)

    def _obstacles(self, limit: float) -> Iterator[Gate]:
        """Yield what the tests could not see."""
        usual = self.sets[0].repeat_count / self.sets[0].image_count
        for position, found in enumerate(self.sets):
            yield from gate.judge_unread(len(found.skipped), found.image_count, found.name, limit)
            yield from (
                gate.judge_repeats(found.repeat_count, found.image_count, usual, found.name, limit) if position else ()
            )
        if self.p_value is None:
            yield gate.not_checked("there are too few unrelated images for a test")

    def _judge_moves(self, limit: float) -> Gate:
        moves = list(self._moves())
        if moves or self.verdict != "different":
            return gate.judge_moves(moves, limit, "nothing was found to have changed")
        # An AUC this far above a half needs at least that share of the images to differ.
        at_least = max((concept.separation or 0 for found in self.sets for concept in found.distinct), default=0) - 0.5
        reason = "the sets differ, but by nothing that could be counted"
        return gate.not_checked(reason) if gate.is_over(at_least, limit) else gate.passed(reason)

    def _moves(self) -> Iterator[Move]:
        """A blank frame needs no test. Where no difference is found, the concepts' counts may differ by chance."""
        names = [found.name for found in self.sets]
        for change in self.changes:
            yield Move(change.label, change.share, change.set, change.other_share, view.others_of(change.set, self))
        shares_by_label = [("blank", [found.blank_count / found.image_count for found in self.sets])]
        for idea in ideas_of(self):
            if idea.is_counted and (idea.holds if isinstance(idea, Check) else self.verdict == "different"):
                shares_by_label.append((idea.label, idea.coverage))
        for label, shares in shares_by_label:
            if (high := max(shares)) > (low := min(shares)):
                yield Move(label, high, names[shares.index(high)], low, names[shares.index(low)])

    @cached_property
    def _scores(self) -> list[Scores]:
        return [scores_of(found, self) for found in self.sets]

    def _rows(self) -> list[ImageRecord]:
        return [image for found in self.sets for image in found.images]

    def _paths(self) -> list[str]:
        return [path or "" for scores in self._scores for path in scores.paths]

    def _skipped(self) -> list[Skipped]:
        return [file for found in self.sets for file in found.skipped]

    @cached_property
    def _name_of(self) -> Callable[[str], str]:
        """Each file is named within its set, since two sets may each have an 08.jpg."""
        names: dict[str, str] = {}
        for found, own in zip(self.sets, self._scores, strict=True):
            short = short_paths(paths := [path for path in own.paths if path])
            names |= {path: f"{found.name}/{short(path)}" for path in paths}
        return lambda path: names.get(path) or os.path.basename(path)

    def _attached_names(self) -> list[str]:
        return [found.scores_file for found in self.sets if found.scores_file]

    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        labels: dict[tuple[str, int], list[str]] = {}
        for change in self.changes:
            for row in change.rows:
                labels.setdefault((change.set, row), []).append(change.label)
        places = [
            (found.name, row) for found, own in zip(self.sets, self._scores, strict=True) for row in own.rows.tolist()
        ]
        columns: dict[str, Any] = {
            "set": [name for name, _ in places],
            "path": [path for own in self._scores for path in own.paths],
            "row": [row for _, row in places],
            "changes": [labels.get(place, []) for place in places],
        }
        for idea in ideas_of(self):
            title = f"{idea.id}: {idea.label}"
            for key, name in ((idea.id, title), (shows_column(idea.id), shows_column(title))):
                if key in self._scores[0].values:
                    columns[name] = np.concatenate([own.values[key] for own in self._scores])
        return columns, [cells for own in self._scores for cells in own.cells]

    def _tables(self, stored: Self) -> dict[str, bytes]:
        """A row for each file of each change, and of each concept and check that is counted."""
        by_row: dict[str, dict[int, Cells]] = {}
        by_path: dict[str | None, Cells] = {}
        for found, scores in zip(self.sets, self._scores, strict=True):
            by_row[found.name] = dict(zip(scores.rows.tolist(), scores.cells, strict=True))
            by_path |= dict(zip(scores.paths, scores.cells, strict=True))
        of_changes = []
        for change in self.changes:
            fields = {name: getattr(change, name) for name in _CHANGE_FIELDS}
            files = change.files if len(change.files) == len(change.rows) else [""] * len(change.rows)
            for file, row in zip(files, change.rows, strict=True):
                of_changes.append(fields | {"file": file, "row": row, "columns": by_row[change.set].get(row, {})})
        of_ideas = (
            {"id": idea.id, "label": idea.label, "file": file, "columns": by_path.get(file, {})}
            for idea in ideas_of(self)
            if idea.is_counted
            for file in idea.files
        )
        own = names_in(scores.cells[0] for scores in self._scores)
        return {
            CHANGES: spreadsheet(of_changes, (*_CHANGE_FIELDS, "file", "row"), own),
            CONCEPTS: spreadsheet(of_ideas, ("id", "label", "file"), own),
        }

    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        return view.terminal(self)

    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        listed = [found.images for found in self.sets if MAP_AXES[0] in found.images[0].scores]
        places = [np.array([[image.scores[axis] for axis in MAP_AXES] for image in images]) for images in listed]
        return {
            "side": thumbnail_side(len(self.sets)),
            "view": view,
            "dots": dots_of(places, [np.ones(len(rows), bool) for rows in places]),
            "sheets": sheets(self, read_records(folder) if folder else {}, thumbnails),
        }

    def _renew_report(self, folder: Path) -> None:
        """Write the report of a saved run again, with what a diffusion model has added since."""
        thumbnails = json.loads((folder / RECORDS[self.KIND]).read_bytes()).get("thumbnails", True)
        write_atomically(folder / REPORT, self._report(thumbnails, folder))

    def _with_saved_images(self, folder: Path) -> tuple[Self, dict[Path, bytes]]:
        """An image that an earlier save kept is copied too, since that folder holds the only copy."""
        files, held = {}, {}

        def kept(image: ImageRecord) -> ImageRecord:
            source = self._held.get(image.sha256) if image.path is None else None
            if image.path and image.kept_in_run and is_unchanged(image.path, image.sha256):
                source = Path(image.path).read_bytes()
            if source is None:
                return image
            path, content = image_file(source, folder)
            files[path] = held[digest := hashlib.sha256(content).hexdigest()] = content
            return replace(image, path=str(path), sha256=digest, kept_in_run=True)

        saved = replace(self, sets=[replace(found, images=list(map(kept, found.images))) for found in self.sets])
        saved = replace(saved, _held=self._held | held)
        if not files or self._attached_names():
            return saved, files

        def with_files(ideas: list[Any]) -> list[Any]:
            images = [image for image in saved._rows() if image.path]
            return [replace(idea, files=[i.path for i in images if idea.id in (i.shows or ())]) for idea in ideas]

        sets = [replace(found, distinct=with_files(found.distinct)) for found in saved.sets]
        return replace(saved, shared=with_files(saved.shared), sets=sets, checks=with_files(saved.checks)), files

    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        sets = fields["sets"]
        homes = [(idea, None) for idea in fields["shared"]] + [
            (idea, idea["strongest_in"]) for idea in fields["checks"]
        ]
        homes += [(idea, home) for home, found in enumerate(sets) for idea in found.get("distinct", ())]
        for idea, home in homes:
            if "share" not in idea:
                idea |= shares_of(idea.get("coverage", []), [found["image_count"] for found in sets], home)

    def _damage(self) -> str | None:
        sets, ideas = self.sets, ideas_of(self)
        if len(sets) < 2 or not all(found.images for found in sets):
            return "it needs two or more sets, each with images"
        for position, found in enumerate(sets):
            if found.scores_file not in (None, scores_file(position)):
                return f"it names the file {found.scores_file!r}"
        counts = {found.name: len(found.images) for found in sets}
        pointers = [(found.telling, len(found.images)) for found in sets]
        pointers += [(change.examples, counts.get(change.set, 0)) for change in self.changes]
        pointers += [pair for idea in ideas for pair in zip(idea.examples, counts.values(), strict=False)]
        lengths = {len(idea.examples) for idea in ideas} | {len(idea.coverage) for idea in ideas if idea.is_counted}
        if lengths - {len(sets)} or any(not 0 <= n < count for listed, count in pointers for n in listed):
            return "its examples do not match its sets"
        if any(len(one.along) != (len(self.axis.ranges) if self.axis else 0) for one in (*ideas, *self.changes)):
            return "its shares do not match its axis"
        return None
