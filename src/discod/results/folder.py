"""Which files of a folder are a saved result's. Its record says so, and nothing else is ever replaced."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from discod.files import own_record, require_replaceable
from discod.settings import set_letter

RECORDS = {"comparison": "concepts.json"} | {
    kind: f"{kind}.json" for kind in ("inspection", "trend", "audit", "matches")
}
REPORT, CHANGES, CONCEPTS, SHARES = "report.html", "changes.csv", "concepts.csv", "shares.csv"
ISSUES, CLEAN, MATCHES = "issues.csv", "clean.csv", "matches.csv"
GROUPS, SUSPECTS, CLASSIFIER = "groups.csv", "suspects.csv", "classifier.safetensors"
_BESIDE = {
    "comparison": (CHANGES, CONCEPTS),
    "inspection": (ISSUES, CLEAN),
    "trend": (SHARES, CHANGES),
    "matches": (MATCHES,),
    "audit": (GROUPS, SUSPECTS, CLASSIFIER),
}


def scores_file(position: int) -> str:
    return f"scores-{set_letter(position)}.parquet"


def require_usable_folder(folder: Path, kind: str, overwrite: bool, inputs: Iterable[object]) -> None:
    """Refuse, before the work starts, a folder that a result of this kind could not be saved in."""
    require_replaceable(folder, [RECORDS[kind], REPORT, *_BESIDE[kind]], files_written(folder), overwrite, inputs)


def files_written(folder: Path) -> list[str]:
    """Return the files that the folder's records say discod wrote."""
    names = []
    for kind, record in RECORDS.items():
        if fields := own_record(folder / record, kind):
            with suppress(KeyError, TypeError, AttributeError):  # a damaged record vouches for nothing
                names += [record, REPORT, *_written_beside(kind, fields)]
    return names


def _written_beside(kind: str, fields: dict[str, Any]) -> list[str]:
    """A file was written if the record has the fields that it is made from."""
    is_written = {}
    if kind == "comparison":
        is_written = {CHANGES: "changes" in fields, CONCEPTS: any("files" in entry for entry in fields["shared"])}
        is_written |= {scores_file(n): bool(found.get("scores_file")) for n, found in enumerate(fields["sets"])}
    elif kind == "audit":
        is_harmful = (fields.get("fix") or {}).get("objection") == "harms_on_test"
        is_written = {SUSPECTS: "suspects" in fields, CLASSIFIER: "discod" in fields["methods"] and not is_harmful}
    return [name for name in dict.fromkeys([*_BESIDE[kind], *is_written]) if is_written.get(name, True)]
