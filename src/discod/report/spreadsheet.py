"""Tables for people to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence


def spreadsheet(rows: Iterable[Mapping[str, object]], columns: Sequence[str]) -> bytes:
    """CSV in which no text can be taken for a formula. The mark at its start tells Excel that it is UTF-8."""

    def inert(value: object) -> object:
        is_risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r\n]", value)
        return f"'{value}" if is_risky and not re.fullmatch(r"-\d+(\.\d+)?(e[+-]?\d+)?", str(value)) else value

    # Quoted throughout, or a spreadsheet that splits at semicolons would start a new cell inside a text.
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([inert(row[column]) for column in columns] for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
