"""The diffusion records of a run folder. See docs/run-folder.md."""

import json
from dataclasses import asdict
from pathlib import Path

import pydantic

from discod.errors import DiscodError
from discod.files import write_atomically
from discod.records.diffusion import FOLDER, RECORD, Record
from discod.settings import UNRECORDED

FORMAT = 1


def read_records(run: Path) -> dict[Path, Record]:
    """By folder, the most recently used first."""
    records = {path.parent: _read(path) for path in sorted((run / FOLDER).glob(f"*/{RECORD}"))}
    return dict(sorted(records.items(), key=lambda entry: -entry[1].order))


def write_record(folder: Path, record: Record) -> None:
    fields = {"format": FORMAT, "kind": "diffusion", **asdict(record)}
    write_atomically(folder / RECORD, json.dumps(fields, indent=1).encode())


def _read(path: Path) -> Record:
    try:
        fields = dict(json.loads(path.read_bytes()))
        if fields.get("format") != FORMAT:
            raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads format {FORMAT}.")
        if refinement := fields.get("refinement"):
            fields["refinement"] = refinement | {"settings": UNRECORDED | refinement["settings"]}
        record = pydantic.TypeAdapter(Record).validate_python(fields)
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise DiscodError(f"{path} is damaged: move its folder out of the run.") from error
    # A run may come from someone else, and the files that it names end up in the report.
    files = [file for row in record.drawings for file in row.files] + [entry.file for entry in record.attention]
    files += [file for edit in record.edits for file in edit.files]
    files += [embedding.file for embedding in record.refinement.embeddings] if record.refinement else []
    if any(Path(file).is_absolute() or ".." in Path(file).parts for file in files):
        raise DiscodError(f"{path} names a file outside its folder.")
    return record
