"""`load`: read a saved result, whatever its kind."""

import logging
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.options import Location
from discod.results.audit.result import Audit
from discod.results.comparison.result import Comparison
from discod.results.folder import RECORDS
from discod.results.inspection.result import Inspection
from discod.results.matches.result import Matches
from discod.results.result import Result
from discod.results.trend.result import Trend

log = logging.getLogger("discod")

_KINDS: dict[str, type[Result]] = {RECORDS[kind.KIND]: kind for kind in (Comparison, Inspection, Trend, Audit, Matches)}


def load(folder: Location, *, verify: bool = True) -> Comparison | Any:  # Any, so that no caller needs a cast
    """Return the comparison, inspection, trend, audit or search that is saved in a folder, or in this file of it.

    With `verify`, warn of images that are missing or have changed.
    """
    path = Path(folder).expanduser()
    if path.is_file():
        return _KINDS.get(path.name, Comparison)._load(path, verify)
    records = sorted((path / name for name in _KINDS if (path / name).is_file()), key=lambda file: file.stat().st_mtime)
    if not records:
        raise DiscodError(f"{path} holds no saved result: it has none of {', '.join(_KINDS)}.")
    if len(records) > 1:
        log.warning("%s also holds %s. Reading %s, which is newer.", path, records[0].name, records[-1].name)
    return _KINDS[records[-1].name]._load(records[-1], verify)
