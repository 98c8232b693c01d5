"""The folder of an inspection. See docs/inspect.md."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from discod.files import claiming, write_atomically
from discod.records.inspection import Inspection
from discod.report.inspection import inspection_page
from discod.report.page import framed
from discod.store.inspection_tables import clean_sheet, issues_sheet
from discod.store.records import json_fields, read_record, relative_to, with_paths
from discod.store.runs import REPORT, keep_image, write_report

FORMAT = 1
RECORD, ISSUES, CLEAN = "inspection.json", "issues.csv", "clean.csv"
INSPECTION_FILES = (RECORD, REPORT, ISSUES, CLEAN)


def to_json(found: Inspection, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    return json_fields(relative_to(found, base), "inspection", FORMAT)


def save(found: Inspection, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    with claiming(folder, INSPECTION_FILES, overwrite):
        stored = relative_to(_with_files(found, folder), folder)
        write_atomically(folder / RECORD, json.dumps(json_fields(stored, "inspection", FORMAT), indent=1).encode())
        write_atomically(folder / ISSUES, issues_sheet(stored))
        write_atomically(folder / CLEAN, clean_sheet(stored))
        write_report(folder, lambda: inspection_page(found, thumbnails))


def _with_files(found: Inspection, folder: Path) -> Inspection:
    """Images that were given in memory are saved too, or clean.csv would name nothing."""
    held = {
        image.path: found._in_memory[image.path]
        for image in found.images
        if image.sha256 and image.path in found._in_memory
    }
    kept = {name: keep_image(image, folder, f"{name.replace(' ', '-')}-") for name, image in held.items()}
    images = [replace(image, sha256=kept[image.path][1]) if image.path in kept else image for image in found.images]
    return with_paths(replace(found, images=images), lambda path: kept.get(path, [path])[0]) if kept else found


def read_inspection(path: Path) -> Inspection:
    return read_record(path, Inspection, "inspection", FORMAT)


def notebook_view(found: Inspection) -> str:
    return framed(inspection_page(found, True))
