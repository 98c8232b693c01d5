"""review.csv: what a person decided about an audit's suspect labels, or about an inspection's images.

People edit the file in a spreadsheet, so whatever else they wrote there is kept. See docs/formats.md.
"""

import codecs
import hashlib
import threading
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.inputs.formats.table_files import read_table
from discod.inputs.text import canonical
from discod.results.records import relative_path
from discod.results.tables import spreadsheet

if TYPE_CHECKING:
    from discod.results.audit.result import Audit

FORMAT, REVIEW = 1, "review.csv"
_Row = dict[str, str]
_IDENTITY = ("path", "sha256", "split", "occurrence")


def _identity(question: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(question.get(name, "") for name in _IDENTITY)


def _for_excel(rows: Sequence[_Row], columns: Sequence[str]) -> bytes:
    """The mark at the start tells Excel that the file is UTF-8."""
    return codecs.BOM_UTF8 + spreadsheet(rows, columns)


class Review:
    """Each question is a row of the user's data: its `path`, `sha256` and perhaps `split`, and any other cells."""

    def __init__(self, folder: Path, questions: Sequence[Mapping[str, str]], decisions: tuple[str, ...]) -> None:
        self.folder, self.decisions, self._lock, root = folder, decisions, threading.Lock(), folder.resolve()
        self._questions = [{**question, "path": relative_path(question["path"], root)} for question in questions]
        counts, seen = Counter(map(_identity, self._questions)), Counter[tuple[str, ...]]()
        for question in self._questions if len(counts) < len(self._questions) else ():
            seen[identity := _identity(question)] += 1
            question["occurrence"] = str(seen[identity])  # where a table lists one file twice in a split
        asked = [name for name in (self._questions[0] if questions else ["path"]) if name != "sha256"]
        self._columns = [*asked, "decision", "sha256", "format"]
        # A page names a question by what it is, so a tab that was left open cannot decide another.
        self.keys = [hashlib.sha256(ascii(_identity(one)).encode()).hexdigest()[:24] for one in self._questions]
        self.positions = {key: position for position, key in enumerate(self.keys)}

    @classmethod
    def of_suspects(cls, audit: "Audit", folder: Path) -> "Review":
        questions = [
            {"path": one.path, "label": one.label, "suggested": one.suggested, "sha256": audit.images[one.image].sha256}
            for one in audit.suspects
        ]
        return cls(folder, questions, ("accept", "reject"))

    def read(self) -> dict[int, str]:
        """Return the decisions, by the question's position."""
        return {position: canonical(row["decision"]) for position, row in self.answers().items()}

    def answers(self) -> dict[int, _Row]:
        """Return the rows that hold a decision, likewise."""
        rows = self._matched(self._rows())
        return {position: row for position, row in rows.items() if canonical(row["decision"]) in self.decisions}

    def record(self, position: int, decision: str | None, **cells: str) -> None:
        if decision not in (None, *self.decisions):
            raise DiscodError(f"A decision is {' or '.join(self.decisions)}, not {decision!r}.")
        with self._lock, writing_to(self.folder):
            rows = self._rows()
            matched, question = self._matched(rows), self._questions[position]
            if (row := matched.get(position)) is None:
                rows.append(row := dict.fromkeys(rows[0] if rows else self._columns, ""))
            # A row with an empty cell may answer several questions, and the others keep that answer.
            rows += [row | self._questions[other] for other, own in matched.items() if own is row and other != position]
            row.update({name: text for name, text in question.items() if name in _IDENTITY or not row[name]})
            row.update(cells, decision=decision or "", format=str(FORMAT))
            if not decision and not any(row[name] for name in set(row) - set(self._columns)):
                rows = [other for other in rows if other is not row]
            if rows:
                write_atomically(self.folder / REVIEW, _for_excel(rows, list(rows[0])))
            else:
                (self.folder / REVIEW).unlink(missing_ok=True)

    def sheet(self) -> bytes:
        return _for_excel(rows := self._rows(), list(rows[0]) if rows else self._columns)

    def _matched(self, rows: list[_Row]) -> dict[int, _Row]:
        """An empty cell contradicts nothing. A row whose path has gone needs the same name, bytes and split."""
        by_path, by_hash, matched = defaultdict(list), defaultdict(list), dict[int, _Row]()
        for position, question in enumerate(self._questions):
            by_path[question["path"]].append(position)
            by_hash[question["sha256"] or "none"].append(position)

        def fits(row: _Row, position: int) -> bool:
            question = self._questions[position]
            names = (name for name in _IDENTITY[1:] if name in question)
            return all(canonical(row[name]) in ("", canonical(question[name])) for name in names)

        for row in rows:
            twins = by_hash[row["sha256"].lower()]
            if row["path"] not in by_path and len(twins) == 1 and fits(row, twins[0]):
                path, split = (self._questions[twins[0]].get(name, "") for name in ("path", "split"))
                if Path(row["path"]).name in ("", Path(path).name) and row.get("split", "") == split:
                    matched.setdefault(twins[0], row)
            matched |= {position: row for position in by_path.get(row["path"], ()) if fits(row, position)}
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
