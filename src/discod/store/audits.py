"""The audit folder. See docs/audit-folder.md."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from discod.files import require_free, write_atomically, writing_to
from discod.records.audit import Audit
from discod.report.audit import audit_page
from discod.store.runs import REPORT, relative_path

FORMAT = 1
RECORD, GROUPS, CLASSIFIER = "audit.json", "groups.csv", "classifier.safetensors"
AUDIT_FILES = (RECORD, REPORT, GROUPS, CLASSIFIER)
_JSON_NAMES = {"class_name": "class", "with_it": "with", "without_it": "without"}


def to_json(audit: Audit, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    fields = asdict(
        replace(audit, _classifier_file=None),
        dict_factory=lambda pairs: {
            _JSON_NAMES.get(name, name): value for name, value in pairs if name != "_classifier_file"
        },
    )
    root = base.resolve()
    for entry in (*fields["images"], *fields["skipped"]):
        entry["path"] = relative_path(entry["path"], root)
    return {"format": FORMAT, "kind": "audit", **fields}


def save(audit: Audit, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    from discod.inputs.tables import spreadsheet

    require_free(folder, AUDIT_FILES, overwrite)
    fields = to_json(audit, folder)
    columns = ("path", "class", "split", "found_group", "prediction", "mended_prediction")
    files = {
        REPORT: audit_page(audit, thumbnails),
        GROUPS: spreadsheet(fields["images"], columns),
        RECORD: json.dumps(fields, indent=1).encode(),
    }
    with writing_to(folder):
        if audit._classifier_file:
            write_atomically(folder / CLASSIFIER, audit._classifier_file)
        else:  # an earlier audit's would pass for this one's
            (folder / CLASSIFIER).unlink(missing_ok=True)
        for name, content in files.items():
            write_atomically(folder / name, content)
