"""How names and values are matched, however they were typed or saved."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from discod.arrays import Texts, as_objects

# "None" is not among these, since it is often a class: no defect.
_MISSING = {"", "nan", "na", "n/a", "#n/a", "<na>", "nat", "null"}
# A spreadsheet would run such a text. One that starts with the escape is escaped too, so that it reads back the same.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?")


def plain(text: str) -> str:
    """Return the form in which names are matched: "Image Path", "image_path" and "image-path" are one."""
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", text).removesuffix(".")


def canonical(value: str) -> str:
    """Return the form in which values are matched: "Land_Bird" is "land bird", and "1.0" is "1"."""
    whole, point, decimals = value.strip().replace(",", ".").partition(".")
    is_whole = whole.removeprefix("-").isdigit() and point and not decimals.strip("0")
    return whole if is_whole else plain(value)


def is_missing(value: str) -> bool:
    return value.casefold() in _MISSING


def is_name(value: str) -> bool:
    """Return whether a value says something to a model, as "3" and "true" do not."""
    return any(map(str.isalpha, value)) and canonical(value) not in ("true", "false", "yes", "no")


def mapped(values: Texts, function: Callable[[str], Any]) -> Texts:
    """Return `function` of each value. It is called once for each different one."""
    results = {value: function(value) for value in dict.fromkeys(values)}
    return as_objects(results[value] for value in values)


def usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """Return, for each value, the spelling that most rows use for it."""
    counts = Counter(values)
    rarest_first = sorted(sorted(counts, reverse=True), key=counts.__getitem__)
    usual = {canonical(text): text for text in rarest_first}
    return {text: usual[canonical(text)] for text in counts}


def escape_formula(text: str) -> str:
    """Return the text with a ' before it, if a spreadsheet would run it."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
