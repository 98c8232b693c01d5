"""What every call returns. Saving, loading and each view of a result are written here, once."""

import hashlib
import io
import json
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from PIL import Image
from rich.console import Group, RenderableType
from rich.text import Text

from discod.errors import DiscodError
from discod.files import only_writer, require_replaceable, require_writable, write_atomically, write_together
from discod.inputs.embedded import Skipped
from discod.inputs.images.decode import decode, read_header
from discod.inputs.images.memory import Held
from discod.inputs.images.packed import is_unchanged, photo_of
from discod.inputs.table import LeftOut
from discod.options import Location
from discod.results.cards import Card, Gallery, Shot, card_lines
from discod.results.finding import Row
from discod.results.folder import RECORDS, REPORT, files_written
from discod.results.page import SMALL_SIDE, framed, picture_urls, render
from discod.results.records import absolute_from, json_fields, relative_to, with_paths
from discod.results.tables import Cells, data_frame
from discod.results.text import counted, printable, short_paths

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("discod")

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    KIND: ClassVar[str]  # which names the record's file and the report's template

    notes: list[str]
    seed: int
    left_out: list[LeftOut] = field(default_factory=list, repr=False)
    # Images that were given in memory, by their hashes; files that are saved as they are; and what the call read.
    _held: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    _attachments: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    _inputs: tuple[Any, ...] = field(default=(), repr=False, compare=False)

    def save(self, folder: Location, *, overwrite: bool = False, thumbnails: bool = True) -> None:
        """Write the record, the report and the tables: all of them, or none.

        Args:
            overwrite: Replace an earlier result, of any kind. Other files, and the call's inputs, are never replaced.
            thumbnails: Put small copies of the images in the report.
        """
        folder = Path(folder).expanduser()
        require_writable(folder)
        saved, images = self._with_saved_images(folder.absolute() / "images")
        stored = relative_to(saved, folder)
        fields = stored._fields() | ({} if thumbnails else {"thumbnails": False})
        contents = {**saved._tables(stored), REPORT: None, RECORDS[self.KIND]: json.dumps(fields, indent=1).encode()}
        contents |= {name: self._attachment(name) for name in self._attachments}
        try:
            contents[REPORT] = saved._report(thumbnails, folder)
        finally:  # a fault in the report is raised, but loses nothing
            with only_writer(folder):
                earlier = files_written(folder)
                require_replaceable(folder, contents, earlier, overwrite, self._inputs)
                for path, content in images.items():
                    write_atomically(path, content)
                write_together(folder, dict.fromkeys(earlier) | contents)

    def to_pandas(self) -> "pd.DataFrame":
        """Return a DataFrame with a row for each image: what was found of it, and then your own columns."""
        return data_frame(*self._columns())

    def _repr_html_(self) -> str:
        return framed(self._report(True))

    @classmethod
    def _load(cls, path: Path, verify: bool) -> Self:
        """Return the result in a record's file. With `verify`, warn of images that are missing or have changed."""
        import pydantic

        try:
            fields = json.loads(path.read_bytes())
        except OSError as error:
            raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise DiscodError(f"{path} is not valid JSON: {error}") from error
        if not isinstance(fields, dict) or fields.get("kind") != cls.KIND:
            raise DiscodError(f"{path} is not a saved {cls.KIND}.")
        if fields.get("format") != FORMAT:
            raise DiscodError(f"{path} is in format {fields.get('format')!r}; this discod reads format {FORMAT}.")
        fields = {name: value for name, value in fields.items() if not name.startswith("_")}
        try:
            cls._migrate(fields)
            result = absolute_from(pydantic.TypeAdapter(cls).validate_python(fields), path.parent)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            raise DiscodError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
        except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise DiscodError(f"{path} is damaged ({type(error).__name__}: {error}).") from error
        if damage := result._damage():
            raise DiscodError(f"{path} is damaged: {damage}.")
        files = [row for row in result._rows() if row.sha256 and os.path.isabs(row.path or "")]
        if verify and (lost := [row.path for row in files if not is_unchanged(row.path, row.sha256)]):
            log.warning("Missing or changed since the run: %d of its images, first %s", len(lost), lost[0])
        attached = {name: path.parent.resolve() / name for name in result._attached_names()}
        return replace(result, _attachments=attached)

    def _json(self, base: Path) -> dict[str, Any]:
        """Return the JSON form, with paths relative to `base`."""
        return relative_to(self, base)._fields()

    def _fields(self) -> dict[str, Any]:
        return {"format": FORMAT, "kind": self.KIND, **json_fields(self)}

    def _report(self, thumbnails: bool, folder: Path | None = None) -> bytes:
        """Return the page. `folder` is where the result is saved, if it is."""
        context: dict[str, Any] = {"side": SMALL_SIDE} | self._page(thumbnails, folder)
        has_pictures = thumbnails and any(row.sha256 for row in self._rows())
        picture = picture_urls(self._held, context["side"]) if has_pictures else None
        return render(f"{self.KIND}.html", result=self, picture=picture, name_of=self._name_of, **context)

    def _lines(self, folder: Path | None = None) -> RenderableType:
        """Return the result for the terminal."""
        parts = [line for part in self._terminal(folder) for line in self._part_lines(part)]
        return Group(*parts, *(Text(printable(line)) for line in (self._accounting(), *self.notes)))

    def _part_lines(self, part: Card | RenderableType) -> Iterator[RenderableType]:
        if isinstance(part, Card):
            yield from card_lines(part, self._name_of)
        else:
            yield Text(printable(part)) if isinstance(part, str) else part

    def _accounting(self) -> str:
        """Return the sentence that accounts for every file: those that were used, and why the others were not."""
        paths = self._paths()
        boxes = sum(photo_of(path) != path for path in paths)
        photos = counted(len(set(map(photo_of, paths))), "photo")
        used = f"{photos} with {counted(boxes, 'box')}" if boxes else counted(len(paths), "image")
        unused = [LeftOut("Files that could not be read", len(self._skipped())), *self.left_out]
        reasons = [f"{entry.what[0].lower()}{entry.what[1:]} ({entry.count:,})" for entry in unused if entry.count]
        return f"Read: {used}." + (f" Left out: {', '.join(reasons)}." if reasons else "")

    @cached_property
    def _name_of(self) -> Callable[[str], str]:
        return short_paths([row.path or "" for row in self._rows()])

    @cached_property
    def _hashes(self) -> dict[str, str]:
        """By path. A box of an inspection has its photo's hash."""
        of_rows = {row.path: row.sha256 for row in self._rows() if row.path}
        return {photo_of(path): sha256 for path, sha256 in of_rows.items()} | of_rows

    @cached_property
    def _cells(self) -> dict[str | None, Cells]:
        return {row.path: row.columns for row in self._rows()}

    def _shot(self, path: str, caption: str = "") -> Shot:
        return Shot(path, self._hashes.get(path) or self._hashes.get(photo_of(path), ""), self._name_of(path), caption)

    def _gallery(self, paths: Sequence[str], caption: str = "") -> Gallery:
        return Gallery(caption, [[self._shot(path)] for path in paths])

    def _attachment(self, name: str) -> bytes:
        content = self._attachments[name]
        try:
            return content.read_bytes() if isinstance(content, Path) else content
        except OSError as error:
            raise DiscodError(f"Cannot read {content}: {error.strerror}.") from error

    def _with_saved_images(self, folder: Path) -> tuple[Self, dict[Path, bytes]]:
        """Return the result with a path for each image that was given in memory, and the files to write there."""
        files, moved, hashes = {}, {}, {}
        for row in self._rows():
            if row.path and row.sha256 in self._held and not os.path.isabs(row.path):
                path, content = image_file(self._held[row.sha256], folder, f"{row.path.replace(' ', '-')}-")
                files[path], moved[row.path], hashes[row.path] = content, str(path), hashlib.sha256(content).hexdigest()
        if not files:
            return self, {}
        rows = [replace(row, sha256=hashes.get(row.path or "", row.sha256)) for row in self._rows()]
        held = {hashes[name]: files[Path(path)] for name, path in moved.items()}
        changes: dict[str, Any] = {"images": rows, "_held": held}
        return with_paths(replace(self, **changes), lambda path: moved.get(path, path)), files

    # What each kind of result supplies.

    @abstractmethod
    def _rows(self) -> Sequence[Row]:
        """Return the images that the record lists."""

    def _paths(self) -> list[str]:
        """Return a path or a name for every image."""
        return [row.path or "" for row in self._rows()]

    def _skipped(self) -> Sequence[Skipped]:
        """Return the files that could not be read and are not among the images."""
        return []

    @abstractmethod
    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        """Return our columns of `to_pandas`, and each row's own cells."""

    @abstractmethod
    def _tables(self, stored: Self) -> dict[str, bytes]:
        """Return the CSV files. `stored` is the same result with relative paths."""

    def _attached_names(self) -> list[str]:
        """Return the files, other than the tables and the report, that belong to the record."""
        return []

    @abstractmethod
    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        """Yield what the terminal shows above the accounting and the notes."""

    @abstractmethod
    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        """Return the variables of the report's template."""

    @classmethod
    @abstractmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        """Fill in the fields that an earlier release did not store, where they follow from those that it did."""

    def _damage(self) -> str | None:
        """Return what is inconsistent in a loaded record, if anything."""
        return None


def image_file(image: Held, folder: Path, prefix: str = "") -> tuple[Path, bytes]:
    """Return the path and the content of a file for an image in memory. It is named by its hash."""
    if isinstance(image, Image.Image):
        decode(image).save(file := io.BytesIO(), "PNG")
        image = file.getvalue()
    return folder / f"{prefix}{hashlib.sha256(image).hexdigest()}.{read_header(image).file_type.lower()}", bytes(image)
