"""`Matches`: its table and its views."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rich.console import RenderableType
from rich.text import Text

from discod.inputs.embedded import GRID, Skipped
from discod.results.cards import Card
from discod.results.folder import MATCHES
from discod.results.matches import view
from discod.results.matches.record import Match, MatchesRecord
from discod.results.tables import Cells, names_in, spreadsheet
from discod.results.text import printable

_COLUMNS = ("path", "score", "shows")
_LISTED, _NEAREST = 20, 3  # in the terminal


@dataclass(frozen=True, kw_only=True)
class Matches(MatchesRecord):
    """Every image of a data set, best first. `files` has those that show what was looked for."""

    def _rows(self) -> list[Match]:
        return self.images

    def _skipped(self) -> list[Skipped]:
        return self.skipped

    def _columns(self) -> tuple[Mapping[str, Sequence[Any]], Sequence[Cells]]:
        columns = {name: [getattr(image, name) for image in self.images] for name in _COLUMNS}
        return columns, [image.columns for image in self.images]

    def _tables(self, stored: Self) -> dict[str, bytes]:
        return {MATCHES: spreadsheet(map(vars, stored.images), _COLUMNS, names_in(self._cells.values()))}

    def _terminal(self, folder: Path | None) -> Iterator[Card | RenderableType]:
        yield view.card(self)
        if not self.files:
            yield "The nearest:"
        for image in self.images[: min(len(self.files), _LISTED) or _NEAREST]:
            yield Text(printable(f"{image.score:5.0%}  {self._name_of(image.path)}"))
        if len(self.files) > _LISTED:
            yield f"These are the first {_LISTED}. {folder / MATCHES if folder else '--json or -o'} lists them all."

    def _page(self, thumbnails: bool, folder: Path | None) -> dict[str, Any]:
        return {"view": view}

    @classmethod
    def _migrate(cls, fields: dict[str, Any]) -> None:
        """There is only one shape of this record."""

    def _damage(self) -> str | None:
        if any(len(image.heat) not in (0, GRID * GRID) for image in self.images):
            return "a heat map has the wrong size"
        return None if self.images else "it has no images"
