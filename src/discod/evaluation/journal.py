"""A long benchmark's finished pieces, so that it resumes where it stopped."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.files import write_atomically, writing_to

FORMAT = 1


@dataclass(frozen=True)
class Journal:
    """A file for each piece, named by all that its result depends on. With no folder, nothing is kept."""

    folder: Path | None = None
    context: tuple[object, ...] = ()

    def within(self, *context: object) -> "Journal":
        return Journal(self.folder, (*self.context, *context))

    def once(self, work: Callable[[], Any], *context: object) -> Any:
        """The result of `work`, which must be fit for JSON."""
        if self.folder is None:
            return work()
        key = repr((*self.context, *context))
        path = self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"
        if not path.exists():
            content = json.dumps({"format": FORMAT, "key": key, "result": work()}).encode()
            with writing_to(self.folder):
                write_atomically(path, content)
        try:
            piece = json.loads(path.read_bytes())
            if piece["format"] > FORMAT:
                raise DiscodError(f"{path} is of format {piece['format']}: upgrade discod to read it.")
            return piece["result"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DiscodError(f"{path} is damaged: delete it, and that piece will run again.") from error
