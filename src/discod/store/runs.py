"""The run folder: a comparison on disk. See docs/run-folder.md."""

import json
import logging
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.files import claiming, write_atomically, write_together
from discod.inputs.images.packed import is_unchanged
from discod.records.comparison import Comparison, ImageRecord, ideas_of, scores_file
from discod.report.comparison import comparison_page
from discod.report.page import framed
from discod.store.diffusion_records import read_records
from discod.store.exports import changes_sheet, concepts_sheet
from discod.store.records import json_fields, keep_image, read_record, relative_to

log = logging.getLogger("discod")

FORMAT = 1
RECORD, REPORT, CHANGES, CONCEPTS = "concepts.json", "report.html", "changes.csv", "concepts.csv"
RUN_FILES = (RECORD, REPORT, CHANGES, CONCEPTS)


def to_json(comparison: Comparison, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    return json_fields(relative_to(comparison, base), "comparison", FORMAT)


def save(comparison: Comparison, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    with claiming(folder, RUN_FILES, overwrite):
        sets = [
            replace(found, images=[_keep(image, comparison, folder) for image in found.images])
            for found in comparison.sets
        ]
        saved = _with_kept_files(replace(comparison, sets=sets))
        fields = to_json(saved, folder) | ({} if thumbnails else {"thumbnails": False})
        tables = {name: comparison._in_memory[name] for name in filter(None, (found.scores_file for found in sets))}
        contents = {
            **dict.fromkeys(file.name for file in folder.glob("scores-?.parquet")),
            **{name: table.read_bytes() if isinstance(table, Path) else table for name, table in tables.items()},
            CHANGES: changes_sheet(saved),
            CONCEPTS: concepts_sheet(saved),
            REPORT: report_or_none(folder, lambda: comparison_page(saved, read_records(folder), thumbnails)),
            RECORD: json.dumps(fields, indent=1).encode(),
        }
        write_together(folder, contents)


def report_or_none(folder: Path, draw: Callable[[], bytes]) -> bytes | None:
    """A fault in the report must not lose the record."""
    try:
        return draw()
    except Exception as error:
        log.warning("The result is saved in %s, but its report could not be made: %r", folder, error)
        return None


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
    comparison, root = read_record(path, Comparison, "comparison", FORMAT), path.parent.resolve()
    _require_consistent(comparison, path)
    for position, found in enumerate(comparison.sets):
        if found.scores_file not in (None, scores_file(position)):
            raise DiscodError(f"{path} is damaged: it names the file {found.scores_file!r}.")
        comparison._in_memory[scores_file(position)] = root / scores_file(position)
    if verify:
        warn_of_changes((image.path, image.sha256) for found in comparison.sets for image in found.images)
    return comparison


def warn_of_changes(images: Iterable[tuple[str | None, str]]) -> None:
    """Each is a path and its hash."""
    if lost := [path for path, sha256 in images if sha256 and not is_unchanged(path, sha256)]:
        log.warning("Missing or changed since the run: %d of its images, first %s", len(lost), lost[0])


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
    held = comparison._in_memory.get(image.sha256) if image.path is None else None
    if image.path and image.kept_in_run and is_unchanged(image.path, image.sha256):
        held = Path(image.path).read_bytes()
    if held is None:
        return image
    path, digest = keep_image(held, folder)
    return replace(image, path=path, sha256=digest, kept_in_run=True)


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
