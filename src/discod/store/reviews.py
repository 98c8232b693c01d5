"""review.csv: what a person decided about an audit's suspect labels. See docs/audit-folder.md."""

from pathlib import Path
from typing import Literal

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to
from discod.inputs.formats.table_files import read_table
from discod.inputs.tables import canonical
from discod.records.audit import Audit, Suspect
from discod.report.spreadsheet import spreadsheet
from discod.store.records import relative_path

Decision = Literal["accept", "reject"]

FORMAT, REVIEW = 1, "review.csv"
_COLUMNS = ("path", "label", "suggested", "decision", "sha256", "format")
_Key = tuple[str, str, str]


def read_review(audit: Audit, folder: Path) -> dict[int, Decision]:
    """By position in `audit.suspects`."""
    rows = _rows(folder)
    found = {n: rows.get(_key(_fields(suspect, audit))) for n, suspect in enumerate(audit.suspects)}
    return {n: "accept" if row["decision"] == "accept" else "reject" for n, row in found.items() if row}


def record_decision(audit: Audit, folder: Path, position: int, decision: Decision | None) -> None:
    """Decisions about the suspects of an earlier audit in this folder are kept."""
    rows, suspect = _rows(folder), audit.suspects[position]
    row = _fields(suspect, audit) | {"path": relative_path(suspect.path, folder.resolve()), "format": str(FORMAT)}
    rows.pop(_key(row), None)
    if decision:
        rows[_key(row)] = row | {"decision": decision}
    with writing_to(folder):
        if rows:
            write_atomically(folder / REVIEW, spreadsheet(rows.values(), _COLUMNS))
        else:
            (folder / REVIEW).unlink(missing_ok=True)


def review_sheet(folder: Path) -> bytes:
    return spreadsheet(_rows(folder).values(), _COLUMNS)


def _fields(suspect: Suspect, audit: Audit) -> dict[str, str]:
    return {"sha256": audit.images[suspect.image].sha256, "label": suspect.label, "suggested": suspect.suggested}


def _key(row: dict[str, str]) -> _Key:
    return (
        row["sha256"].lower(),
        canonical(row["label"].removeprefix("'")),
        canonical(row["suggested"].removeprefix("'")),
    )


def _rows(folder: Path) -> dict[_Key, dict[str, str]]:
    if not (folder / REVIEW).exists():
        return {}
    table = read_table(folder / REVIEW, _COLUMNS)
    columns = [table.texts(table.require(name, (), "")) for name in _COLUMNS]
    rows = [dict(zip(_COLUMNS, cells, strict=True)) for cells in zip(*columns, strict=True)]
    for position, row in enumerate(rows):
        row["decision"] = canonical(row["decision"])
        if canonical(row["format"]) != str(FORMAT) or row["decision"] not in ("accept", "reject"):
            raise DiscodError(f"{table.where(position)}: expected format {FORMAT}, and the decision accept or reject.")
    return {_key(row): row for row in rows}
