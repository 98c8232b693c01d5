"""The audit folder. See docs/audit-folder.md."""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pydantic

from discod.errors import DiscodError
from discod.files import claiming, write_together
from discod.records.audit import Audit
from discod.report.audit import audit_page
from discod.report.page import framed
from discod.report.spreadsheet import spreadsheet
from discod.store.records import relative_path
from discod.store.runs import REPORT, report_or_none

FORMAT = 1
RECORD, GROUPS, SUSPECTS, CLASSIFIER = "audit.json", "groups.csv", "suspects.csv", "classifier.safetensors"
AUDIT_FILES = (RECORD, REPORT, GROUPS, SUSPECTS, CLASSIFIER)
_JSON_NAMES = {"class_name": "class", "with_it": "with", "without_it": "without"}


def to_json(audit: Audit, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    fields = asdict(
        replace(audit, _classifier_file=None, _in_memory={}),
        dict_factory=lambda pairs: {
            _JSON_NAMES.get(name, name): value for name, value in pairs if not name.startswith("_")
        },
    )
    root = base.resolve()
    for entry in (*fields["images"], *fields["suspects"], *fields["skipped"]):
        if os.path.isabs(entry["path"] or ""):
            entry["path"] = relative_path(entry["path"], root)
    return {"format": FORMAT, "kind": "audit", **fields}


def save(audit: Audit, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    fields = to_json(audit, folder)
    columns = ("path", "class", "split", "found_group", "prediction", "mended_prediction", "cause")
    with claiming(folder, AUDIT_FILES, overwrite):
        contents = {
            CLASSIFIER: audit._classifier_file,
            GROUPS: spreadsheet(fields["images"], columns),
            SUSPECTS: spreadsheet(fields["suspects"], ("path", "label", "suggested", "confidence")),
            REPORT: report_or_none(folder, lambda: audit_page(audit, thumbnails, os.fspath(folder))),
            RECORD: json.dumps(fields, indent=1).encode(),
        }
        write_together(folder, contents)


def read_audit(folder: Path) -> Audit:
    """The record alone, with absolute paths; `classify` reads the classifier."""
    path, names = folder / RECORD, {stored: name for name, stored in _JSON_NAMES.items()}
    try:
        fields = json.loads(path.read_bytes(), object_pairs_hook=lambda pairs: {names.get(k, k): v for k, v in pairs})
        if (fields["kind"], fields["format"]) != ("audit", FORMAT):
            raise DiscodError(f"{path} is not an audit in format {FORMAT}.")
        for entry in (*fields["images"], *fields.get("suspects", ()), *fields["skipped"]):
            entry["path"] = entry["path"] and os.path.normpath(folder.resolve() / entry["path"])
        audit = pydantic.TypeAdapter(Audit).validate_python(fields | {"_classifier_file": None, "_in_memory": {}})
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise DiscodError(f"{path} is damaged, or not a saved audit.") from error
    pointers = [n for bias in audit.biases for n in (*bias.examples, *bias.counterexamples)]
    if not audit.methods or not all(
        0 <= n < len(audit.images) for n in (*pointers, *(s.image for s in audit.suspects))
    ):
        raise DiscodError(f"{path} is damaged: its examples do not match its images.")
    return audit


def notebook_view(audit: Audit) -> str:
    return framed(audit_page(audit, True))
