"""What the user gave as data, with what the readers need to know of the options."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from discod.inputs.images.find import files_in, folders_in, visible
from discod.inputs.images.packed import is_archive, is_folder
from discod.inputs.table import LABEL_NAMES, PATH_NAMES, SPLIT_COLUMNS
from discod.settings import DataOptions


@dataclass(frozen=True)
class DataSource:
    given: Any
    name: str  # for data in memory
    options: DataOptions = field(default_factory=DataOptions)

    @property
    def known_names(self) -> list[str]:
        """The columns by which a table's header is found."""
        return [*self.options.named_columns, *self.options.header_names, *PATH_NAMES, *LABEL_NAMES, *SPLIT_COLUMNS]

    @cached_property
    def text(self) -> str:
        """The path or pattern; empty for data in memory."""
        return os.path.expanduser(self.given) if isinstance(self.given, str | os.PathLike) else ""

    @cached_property
    def path(self) -> Path:
        """An archive of one folder stands for that folder."""
        path = Path(os.path.abspath(self.text or self.name))
        inside = visible(path) if self.text and is_archive(path) else []
        return inside[0] if len(inside) == 1 and is_folder(inside[0]) else path

    @cached_property
    def is_folder(self) -> bool:
        return bool(self.text) and is_folder(self.path)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower() if self.text and not self.is_folder else ""

    @cached_property
    def folders(self) -> list[Path]:
        """The folder itself and its subfolders, where exports keep the files that describe them."""
        return [self.path, *folders_in(self.path)] if self.is_folder else []

    @cached_property
    def _files(self) -> list[Path]:
        return [file for folder in self.folders for file in files_in(folder)]

    def files(self, *suffixes: str) -> list[Path]:
        return [file for file in self._files if file.name.lower().endswith(suffixes)]
