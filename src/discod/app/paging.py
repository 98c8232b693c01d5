"""A long list, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
PAGE = 12  # images of each column


@dataclass(frozen=True)
class Paging:
    number: int  # from 1
    pages: int

    @classmethod
    def of(cls, wanted: int, *lengths: int) -> "Paging":
        pages = max(1, -(-max(lengths) // PAGE))
        return cls(min(max(wanted, 1), pages), pages)

    def cut(self, items: Sequence[T]) -> Sequence[T]:
        return items[(self.number - 1) * PAGE : self.number * PAGE]
