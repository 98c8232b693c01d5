"""An inspection as tables."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from discod.inputs.dataset import TEST, TRAIN, VALIDATION
from discod.inputs.images.packed import photo_of
from discod.records.inspection import Inspection
from discod.report.spreadsheet import spreadsheet

if TYPE_CHECKING:
    import pandas as pd

_ISSUES = ("leak", "conflict", "shortcut", "suspect", "fault", "outlier", "duplicate")


def _issues(found: Inspection) -> Iterator[tuple[str, str, str, str]]:
    """Each is a path, its issue, a detail, and the file that it is a copy of."""
    yield from ((leak.path, "leak", f"also in {leak.twin_split}", leak.twin) for leak in found.leaks)
    for group in found.conflicts:
        labels = " or ".join(dict.fromkeys(filter(None, group.labels)))
        yield from ((file, "conflict", labels, group.files[not n]) for n, file in enumerate(group.files))
    for shortcut in found.shortcuts:
        yield from ((file, "shortcut", shortcut.label, "") for file in shortcut.files)
    yield from ((one.path, "suspect", f"looks like {one.suggested}", "") for one in found.suspects)
    yield from ((one.path, "fault", ": ".join(filter(None, (one.kind, one.detail))), "") for one in found.faults)
    yield from (
        (one.path, "outlier", " ".join(filter(None, (one.label, "(a guess)" * (not one.is_sure)))), "")
        for one in found.outliers
    )
    for number, group in enumerate(found.duplicates, 1):
        yield from ((file, "duplicate", f"group {number}", group.files[not n]) for n, file in enumerate(group.files))


def issues_sheet(found: Inspection) -> bytes:
    columns = ("path", "issue", "detail", "twin")
    return spreadsheet((dict(zip(columns, row, strict=True)) for row in _issues(found)), columns)


def clean_sheet(found: Inspection) -> bytes:
    """An audit knows three splits, so the images of any other, which no test holds out, are training images."""
    has_splits = any(split.name for split in found.splits)
    rows = [
        {
            **image.columns,
            "path": re.sub(r"^(?=[\s=+@-])", "./", image.path),  # or it would be marked as a formula
            "label": image.class_name or "",
            "split": image.split if image.split in (VALIDATION, TEST) else TRAIN,
        }
        for image in found.images
        if image.is_kept
    ]
    return spreadsheet(
        rows, ["path", *["label"] * bool(found.classes), *["split"] * has_splits, *found.images[0].columns]
    )


def to_pandas(found: Inspection) -> "pd.DataFrame":
    import pandas as pd

    issues = defaultdict[str, dict[str, list[str]]](dict)
    for path, issue, detail, _ in _issues(found):
        issues[path].setdefault(issue, []).append(detail)
    rows = []
    for image in found.images:
        own = issues.get(photo_of(image.path), {}) | issues.get(image.path, {})
        about = {"path": image.path, "label": image.class_name, "split": image.split, "width": image.width}
        details = "; ".join(f"{issue}: {text}".removesuffix(": ") for issue, texts in own.items() for text in texts)
        flags = {f"is_{issue}": issue in own for issue in _ISSUES}
        rows.append(about | {"height": image.height, "is_kept": image.is_kept} | flags | {"details": details})
    return pd.DataFrame(rows)
