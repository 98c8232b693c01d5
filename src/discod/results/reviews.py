"""review.csv: what a person decided about an audit's suspect labels, or about an inspection's copies.

People edit the file in a spreadsheet, so whatever else they wrote there is kept. See docs/app.md.
"""

import codecs
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.inputs.formats.table_files import read_table
from discod.inputs.text import canonical
from discod.results.audit.result import Audit
from discod.results.inspection.result import Inspection
from discod.results.records import relative_path
from discod.results.tables import spreadsheet

FORMAT, REVIEW = 1, "review.csv"
_Row = dict[str, str]


def _for_excel(rows: Sequence[_Row], columns: Sequence[str]) -> bytes:
    """The mark at the start tells Excel that the file is UTF-8."""
    return codecs.BOM_UTF8 + spreadsheet(rows, columns)


class Review:
    """Each question is a file's `path` and `sha256`, with any other cells that its row must have."""

    def __init__(self, folder: Path, questions: Sequence[Mapping[str, str]], decisions: tuple[str, str]) -> None:
        self.folder, self.decisions, self._lock, root = folder, decisions, threading.Lock(), folder.resolve()
        self._questions = [{**question, "path": relative_path(question["path"], root)} for question in questions]
        asked = [name for name in (questions[0] if questions else ["path"]) if name != "sha256"]
        self._columns = [*asked, "decision", "sha256", "format"]

    @classmethod
    def of_suspects(cls, audit: Audit, folder: Path) -> "Review":
        questions = [
            {"path": one.path, "label": one.label, "suggested": one.suggested, "sha256": audit.images[one.image].sha256}
            for one in audit.suspects
        ]
        return cls(folder, questions, ("accept", "reject"))

    @classmethod
    def of_copies(cls, found: Inspection, paths: Sequence[str], folder: Path) -> "Review":
        hashes = {image.path: image.sha256 for image in found.images}
        return cls(folder, [{"path": path, "sha256": hashes.get(path, "")} for path in paths], ("keep", "drop"))

    def read(self) -> dict[int, str]:
        """By the question's position."""
        found = {position: canonical(row["decision"]) for position, row in self._matched(self._rows()).items()}
        return {position: decision for position, decision in found.items() if decision in self.decisions}

    def record(self, position: int, decision: str | None) -> None:
        if decision not in (None, *self.decisions):
            raise DiscodError(f"A decision is {' or '.join(self.decisions)}, not {decision!r}.")
        with self._lock, writing_to(self.folder):
            rows = self._rows()
            if (row := self._matched(rows).get(position)) is None:
                rows.append(row := dict.fromkeys(rows[0] if rows else self._columns, ""))
            row.update(self._questions[position], decision=decision or "", format=str(FORMAT))
            if not decision and set(row) == set(self._columns):
                rows.remove(row)
            if rows:
                write_atomically(self.folder / REVIEW, _for_excel(rows, list(rows[0])))
            else:
                (self.folder / REVIEW).unlink(missing_ok=True)

    def sheet(self) -> bytes:
        return _for_excel(rows := self._rows(), list(rows[0]) if rows else self._columns)

    def _matched(self, rows: list[_Row]) -> dict[int, _Row]:
        """A row goes with its path, or with its hash if the file has moved. An empty cell contradicts nothing."""
        by_path, by_hash = dict[str, list[_Row]](), dict[str, list[_Row]]()
        paths = {question["path"] for question in self._questions}
        for row in rows:
            path = row["path"]
            (by_path.setdefault(path, []) if path in paths else by_hash.setdefault(row["sha256"].lower(), [])).append(
                row
            )
        matched = {}
        for position, question in enumerate(self._questions):
            for row in (*by_path.get(question["path"], ()), *by_hash.get(question["sha256"] or "none", ())):
                cells = ((row[name], text) for name, text in question.items() if name != "path")
                if all(canonical(cell) in ("", canonical(text)) for cell, text in cells):
                    matched[position] = row
                    break
        return matched

    def _rows(self) -> list[_Row]:
        if not (path := self.folder / REVIEW).exists():
            return []
        table = read_table(path, self._columns)
        names = {found: name for name in self._columns if (found := table.find(None, [name]))}
        headings = [names.get(name, name) for name in table.columns]
        rows = [dict(zip(headings, cells, strict=True)) for cells in zip(*table.columns.values(), strict=True)]
        for position, row in enumerate(rows):
            row.update({name: "" for name in self._columns if name not in row})
            if canonical(row["format"]) not in ("", str(FORMAT)):
                raise DiscodError(f"{table.place(position)}: this release reads format {FORMAT}.")
        return rows
