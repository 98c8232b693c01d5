"""A search, arranged for looking through and for marking its results right or wrong."""

from dataclasses import dataclass, replace

from discod.app.listed_files import ListedFiles
from discod.errors import DiscodError
from discod.results.matches.result import Matches


@dataclass(frozen=True)
class Query:
    """What was asked of an inspection. Examples are positions among its files."""

    inspection: str
    text: str
    like: tuple[int, ...] = ()
    unlike: tuple[int, ...] = ()

    @classmethod
    def parse(cls, inspection: str, text: str, like: str, unlike: str) -> "Query":
        try:
            return cls(inspection, text.strip(), tuple(map(int, like.split())), tuple(map(int, unlike.split())))
        except ValueError as error:
            raise DiscodError("The examples are not among these images.") from error

    def marking(self, position: int, is_right: bool) -> "Query":
        """Return the query with this image marked, or without the mark if it has it already."""
        like, unlike = (tuple(n for n in marked if n != position) for marked in (self.like, self.unlike))
        if position in (self.like if is_right else self.unlike):
            return replace(self, like=like, unlike=unlike)
        if is_right:
            return replace(self, like=(*like, position), unlike=unlike)
        return replace(self, like=like, unlike=(*unlike, position))


@dataclass(frozen=True)
class SearchView:
    matches: Matches
    files: ListedFiles
    query: Query | None = None  # None for a saved search, which is only looked through
