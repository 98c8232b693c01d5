"""The run folder: a comparison on disk. See docs/run-folder.md."""

import hashlib
import io
import json
import logging
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import pydantic
from PIL import Image

from discod.errors import DiscodError
from discod.files import claiming, write_atomically
from discod.inputs.images.decode import decode
from discod.inputs.images.packed import is_unchanged
from discod.records.comparison import Comparison, ImageRecord, ideas_of, scores_file
from discod.report.comparison import comparison_page
from discod.report.page import framed
from discod.store.diffusion_records import read_records
from discod.store.exports import changes_sheet, concepts_sheet

log = logging.getLogger("discod")

FORMAT = 1
RECORD, REPORT, CHANGES, CONCEPTS = "concepts.json", "report.html", "changes.csv", "concepts.csv"
RUN_FILES = (RECORD, REPORT, CHANGES, CONCEPTS)


def to_json(comparison: Comparison, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    root = base.resolve()
    relative = _with_paths(comparison, lambda path: relative_path(path, root))
    fields = asdict(replace(relative, _in_memory={}))
    del fields["_in_memory"]
    return {"format": FORMAT, "kind": "comparison", **fields}


def relative_path(path: str, root: Path) -> str:
    # ".." is followed from where a folder really is, so links among the folders are resolved first.
    real = Path(path).parent.resolve() / Path(path).name
    return Path(os.path.relpath(real, root)).as_posix() if real.drive == root.drive else real.as_posix()


def save(comparison: Comparison, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    with claiming(folder, RUN_FILES, overwrite):
        sets = [
            replace(found, images=[_keep(image, comparison, folder) for image in found.images])
            for found in comparison.sets
        ]
        saved = _with_kept_files(replace(comparison, sets=sets))
        for name in filter(None, (found.scores_file for found in sets)):
            table = comparison._in_memory[name]
            write_atomically(folder / name, table.read_bytes() if isinstance(table, Path) else table)
        fields = to_json(saved, folder) | ({} if thumbnails else {"thumbnails": False})
        write_atomically(folder / RECORD, json.dumps(fields, indent=1).encode())
        write_atomically(folder / CHANGES, changes_sheet(saved))
        write_atomically(folder / CONCEPTS, concepts_sheet(saved))
        write_report(folder, lambda: comparison_page(saved, read_records(folder), thumbnails))


def write_report(folder: Path, draw: Callable[[], bytes]) -> None:
    """The record is saved by now, so a fault here must not end the run."""
    (folder / REPORT).unlink(missing_ok=True)  # an earlier run's would pass for this one's
    try:
        write_atomically(folder / REPORT, draw())
    except Exception as error:
        log.warning("The result is saved in %s, but its report could not be made: %r", folder, error)


def notebook_view(comparison: Comparison) -> str:
    return framed(comparison_page(comparison, {}, True))


def renew_report(comparison: Comparison, folder: Path) -> None:
    """Write the report of a saved run again, with what has been added to the run since."""
    thumbnails = json.loads((folder / RECORD).read_bytes()).get("thumbnails", True)
    write_atomically(folder / REPORT, comparison_page(comparison, read_records(folder), thumbnails))


def load(folder: str | os.PathLike[str], *, verify: bool = True) -> Comparison:
    """Read a saved comparison. With `verify`, warn of images that are missing or have changed."""
    path = Path(folder).expanduser()
    path = path if path.is_file() else path / RECORD
    try:
        fields = json.loads(path.read_bytes())
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DiscodError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(fields, dict) or fields.get("kind") != "comparison":
        raise DiscodError(f"{path} is not a saved comparison.")
    if fields.get("format") != FORMAT:
        raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads format {FORMAT}.")
    try:
        comparison = pydantic.TypeAdapter(Comparison).validate_python(fields | {"_in_memory": {}})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise DiscodError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    _require_consistent(comparison, path)
    root = path.parent.resolve()
    comparison = _with_paths(comparison, lambda relative: os.path.normpath(root / relative))
    for position, found in enumerate(comparison.sets):
        if found.scores_file not in (None, scores_file(position)):
            raise DiscodError(f"{path} is damaged: it names the file {found.scores_file!r}.")
        comparison._in_memory[scores_file(position)] = root / scores_file(position)
    if verify:
        images = (image for found in comparison.sets for image in found.images if image.sha256)
        if lost := [image.path for image in images if not is_unchanged(image.path, image.sha256)]:
            log.warning("Missing or changed since the run: %d of its images, first %s", len(lost), lost[0])
    return comparison


def _require_consistent(comparison: Comparison, path: Path) -> None:
    sets = comparison.sets
    if len(sets) < 2 or not all(found.images for found in sets):
        raise DiscodError(f"{path} is damaged: it needs two or more sets, each with images.")
    counts = {found.name: len(found.images) for found in sets}
    entries = ideas_of(comparison)
    pointers = [(found.telling, len(found.images)) for found in sets]
    pointers += [(change.examples, counts.get(change.set, 0)) for change in comparison.changes]
    pointers += [
        (listed, len(found.images)) for entry in entries for listed, found in zip(entry.examples, sets, strict=False)
    ]
    if any(
        len(entry.examples) != len(sets) or (entry.is_counted and len(entry.coverage) != len(sets)) for entry in entries
    ) or any(not 0 <= position < count for listed, count in pointers for position in listed):
        raise DiscodError(f"{path} is damaged: its examples do not match its sets.")


def _keep(image: ImageRecord, comparison: Comparison, folder: Path) -> ImageRecord:
    """Put an image that has no file of the user's into the run folder."""
    held, suffix = comparison._in_memory.get(image.sha256), f".{image.file_type.lower()}"
    if image.path is None and isinstance(held, Image.Image):
        decode(held).save(file := io.BytesIO(), "PNG")
        content, suffix = file.getvalue(), ".png"
    elif image.path is None and held is not None:
        content = bytes(held)
    elif image.path and image.kept_in_run and is_unchanged(image.path, image.sha256):
        content, suffix = Path(image.path).read_bytes(), Path(image.path).suffix
    else:
        return image
    digest = hashlib.sha256(content).hexdigest()
    path = folder.absolute() / "images" / f"{digest}{suffix}"
    write_atomically(path, content)
    return replace(image, path=str(path), sha256=digest, kept_in_run=True)


def _with_kept_files(comparison: Comparison) -> Comparison:
    """Images that were given in memory have paths once they are saved, and join the lists of files."""
    images = [image for found in comparison.sets for image in found.images]
    if any(found.scores_file for found in comparison.sets) or not any(image.kept_in_run for image in images):
        return comparison
    return _with_files(comparison, lambda idea: [i.path for i in images if i.path and idea.id in (i.shows or ())])


def _with_files(comparison: Comparison, files_of: Callable[[Any], list[str]]) -> Comparison:
    def listed(ideas: list[Any]) -> list[Any]:
        return [replace(idea, files=files_of(idea)) for idea in ideas]

    sets = [replace(found, distinct=listed(found.distinct)) for found in comparison.sets]
    return replace(comparison, shared=listed(comparison.shared), sets=sets, checks=listed(comparison.checks))


def _with_paths(comparison: Comparison, change: Callable[[str], str]) -> Comparison:
    moved = cache(change)  # a file is in many lists

    def changed(entries: list[Any]) -> list[Any]:
        return [replace(entry, path=entry.path and moved(entry.path)) for entry in entries]

    sets = [replace(found, images=changed(found.images), skipped=changed(found.skipped)) for found in comparison.sets]
    changes = [replace(entry, files=list(map(moved, entry.files))) for entry in comparison.changes]
    return _with_files(replace(comparison, sets=sets, changes=changes), lambda idea: list(map(moved, idea.files)))
