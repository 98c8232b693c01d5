"""`load`: read a saved result, whatever its kind."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from discod.records.comparison import Comparison
from discod.store import inspections, runs, trends

_READERS: dict[str, Callable[[Path], Any]] = {
    inspections.RECORD: inspections.read_inspection,
    trends.RECORD: trends.read_trend,
}


def load(
    folder: str | os.PathLike[str], *, verify: bool = True
) -> Comparison | Any:  # so that code which expects a comparison still type-checks
    """Read a saved comparison, inspection or trend. With `verify`, warn of images that are missing or have changed."""
    path = Path(folder).expanduser()
    for name, read in _READERS.items():
        if path.name == name or ((path / name).is_file() and not (path / runs.RECORD).is_file()):
            found = read(path if path.is_file() else path / name)
            if verify:
                runs.warn_of_changes((image.path, image.sha256) for image in found.images if "#xywh=" not in image.path)
            return found
    return runs.load(folder, verify=verify)
