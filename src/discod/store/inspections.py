"""The folder of an inspection. See docs/inspect.md."""

import json
from pathlib import Path
from typing import Any

from discod.files import claiming, write_together
from discod.records.inspection import Inspection
from discod.report.inspection import inspection_page
from discod.report.page import framed
from discod.store.inspection_tables import clean_sheet, issues_sheet
from discod.store.records import json_fields, read_record, relative_to, with_kept_images
from discod.store.runs import REPORT, report_or_none

FORMAT = 1
RECORD, ISSUES, CLEAN = "inspection.json", "issues.csv", "clean.csv"
INSPECTION_FILES = (RECORD, REPORT, ISSUES, CLEAN)


def to_json(found: Inspection, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    return json_fields(relative_to(found, base), "inspection", FORMAT)


def save(found: Inspection, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    with claiming(folder, INSPECTION_FILES, overwrite):
        stored = relative_to(with_kept_images(found, folder), folder)
        contents = {
            ISSUES: issues_sheet(stored),
            CLEAN: clean_sheet(stored),
            REPORT: report_or_none(folder, lambda: inspection_page(found, thumbnails)),
            RECORD: json.dumps(json_fields(stored, "inspection", FORMAT), indent=1).encode(),
        }
        write_together(folder, contents)


def read_inspection(path: Path) -> Inspection:
    return read_record(path, Inspection, "inspection", FORMAT)


def notebook_view(found: Inspection) -> str:
    return framed(inspection_page(found, True))
