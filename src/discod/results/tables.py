"""Results as CSV files and as DataFrames, with the user's own columns after ours."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from discod.inputs.text import escape_formula

if TYPE_CHECKING:
    import pandas as pd

Cells = Mapping[str, str]
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[+-]?\d+)?")  # "007" and a long id would not survive as numbers


def spreadsheet(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], own: Sequence[str] = ()) -> bytes:
    """Return UTF-8 CSV in which no text can be taken for a formula. A row has its `own` cells under "columns"."""

    def inert(values: Iterable[object]) -> list[object]:
        return [escape_formula(value) if isinstance(value, str) else value for value in values]

    # Quoted throughout, or a spreadsheet that splits at semicolons would start a new cell inside a text.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(inert([*columns, *(_beside(name, columns) for name in own)]))
    for row in rows:
        writer.writerow(inert([*(row[name] for name in columns), *(row["columns"].get(name, "") for name in own)]))
    return text.getvalue().encode(errors="backslashreplace")


def data_frame(columns: Mapping[str, Sequence[Any]], cells: Sequence[Cells]) -> "pd.DataFrame":
    """Return our `columns`, then those of each row's own `cells`. A column of numbers is numeric again."""
    import pandas as pd

    def series(values: Sequence[Any]) -> "pd.Series":
        try:
            return pd.Series(values)
        except UnicodeError:  # pandas' own strings cannot hold a file name that is not UTF-8
            return pd.Series(values, dtype=object)

    frame = {name: series(values) for name, values in columns.items()}
    for name in names_in(cells):
        values = [row.get(name) or None for row in cells]
        is_numeric = any(values) and all(_NUMBER.fullmatch(value) for value in set(values) if value)
        frame[_beside(name, columns)] = pd.to_numeric(series(values)) if is_numeric else series(values)
    return pd.DataFrame(frame)


def names_in(cells: Iterable[Cells]) -> list[str]:
    return list(dict.fromkeys(name for row in cells for name in row))


def _beside(name: str, ours: Collection[str]) -> str:
    return f"your {name}" if name in ours else name
