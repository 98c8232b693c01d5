"""The run folder: a comparison on disk. See docs/run-folder.md."""

import hashlib
import io
import json
import logging
import os
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pydantic

from discod.errors import DiscodError
from discod.files import is_unchanged, require_free, write_atomically, writing_to
from discod.inputs.decode import decode
from discod.records.comparison import Comparison, ImageRecord, scores_file
from discod.report.comparison import comparison_page
from discod.store.diffusion_records import read_records

log = logging.getLogger("discod")

FORMAT = 1
RECORD, REPORT = "concepts.json", "report.html"
RUN_FILES = (RECORD, REPORT)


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
    require_free(folder, RUN_FILES, overwrite)
    with writing_to(folder):
        sets = [
            replace(found, images=[_keep(image, comparison, folder) for image in found.images])
            for found in comparison.sets
        ]
        saved = replace(comparison, sets=sets)
        for name in filter(None, (found.scores_file for found in sets)):
            table = comparison._in_memory[name]
            write_atomically(folder / name, table.read_bytes() if isinstance(table, Path) else table)
        write_atomically(folder / REPORT, comparison_page(saved, read_records(folder), thumbnails))
        fields = to_json(saved, folder) | ({} if thumbnails else {"thumbnails": False})
        write_atomically(folder / RECORD, json.dumps(fields, indent=1).encode())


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


def _keep(image: ImageRecord, comparison: Comparison, folder: Path) -> ImageRecord:
    """Put an image that has no file of the user's into the run folder."""
    if image.path is None and image.sha256 in comparison._in_memory:
        file = io.BytesIO()
        decode(comparison._in_memory[image.sha256]).save(file, "PNG")
        content = file.getvalue()
    elif image.path and image.kept_in_run and is_unchanged(image.path, image.sha256):
        content = Path(image.path).read_bytes()
    else:
        return image
    digest = hashlib.sha256(content).hexdigest()
    path = folder.absolute() / "images" / f"{digest}.png"
    write_atomically(path, content)
    return replace(image, path=str(path), sha256=digest, kept_in_run=True)


def _with_paths(comparison: Comparison, change: Callable[[str], str]) -> Comparison:
    def changed(entries: list[Any]) -> list[Any]:
        return [replace(entry, path=entry.path and change(entry.path)) for entry in entries]

    sets = [replace(found, images=changed(found.images), skipped=changed(found.skipped)) for found in comparison.sets]
    return replace(comparison, sets=sets)
