"""The folder of a trend. See docs/trend.md."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from discod.errors import DiscodError
from discod.files import claiming, write_together
from discod.records.trend import Trend
from discod.report.page import framed
from discod.report.spreadsheet import spreadsheet
from discod.report.trend import trend_page
from discod.store.records import json_fields, read_record, relative_to, with_kept_images
from discod.store.runs import CHANGES, REPORT, report_or_none

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RECORD, SHARES = "trend.json", "shares.csv"
TREND_FILES = (RECORD, REPORT, SHARES, CHANGES)


def to_json(trend: Trend, base: Path) -> dict[str, Any]:
    """The JSON form, with paths relative to `base`."""
    return json_fields(relative_to(trend, base), "trend", FORMAT)


def save(trend: Trend, folder: Path, overwrite: bool, thumbnails: bool) -> None:
    with claiming(folder, TREND_FILES, overwrite):
        saved = with_kept_images(trend, folder)
        periods, entries = {image.path: image.period for image in saved.images}, (*saved.changes, *saved.checks)
        files = (
            {"label": entry.label, "period": periods[file], "file": file} for entry in entries for file in entry.files
        )
        shares = (
            {"label": entry.label, "period": period, "images": count, "share": share, "low": low, "high": high}
            for entry in entries
            for period, count, share, (low, high) in zip(
                trend.periods, trend.image_counts, entry.shares, entry.intervals, strict=True
            )
        )
        contents = {
            SHARES: spreadsheet(shares, ("label", "period", "images", "share", "low", "high")),
            CHANGES: spreadsheet(files, ("label", "period", "file")),
            REPORT: report_or_none(folder, lambda: trend_page(trend, thumbnails)),
            RECORD: json.dumps(to_json(saved, folder), indent=1).encode(),
        }
        write_together(folder, contents)


def read_trend(path: Path) -> Trend:
    trend = read_record(path, Trend, "trend", FORMAT)
    lengths = {len(values) for entry in (*trend.changes, *trend.checks) for values in (entry.shares, entry.intervals)}
    if not trend.images or lengths | {len(trend.image_counts)} != {len(trend.periods)}:
        raise DiscodError(f"{path} is damaged: its shares do not match its periods.")
    return trend


def to_pandas(trend: Trend) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame([(image.path, image.period) for image in trend.images], columns=["path", "period"])
    return frame.assign(
        **{f"shows {entry.label}": frame["path"].isin(entry.files) for entry in (*trend.changes, *trend.checks)}
    )


def notebook_view(trend: Trend) -> str:
    return framed(trend_page(trend, True))
