"""Columns of numbers, as people type them and as spreadsheets save them."""

import re
import unicodedata

import numpy as np

from discod.arrays import Array, Texts
from discod.inputs.text import is_missing

_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ",."}


def numbers_in(values: Texts) -> Array | None:
    """Return a column's numbers, with NaN for a missing one, or None if it holds anything else.

    Currency signs and spaces are dropped. Whether a comma marks thousands or decimals is decided for the whole column.
    """
    texts = {value: _bare(value) for value in dict.fromkeys(values) if not is_missing(value)}
    if not texts or not all(
        re.fullmatch(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?%?|[+-]?inf", t) for t in texts.values()
    ):
        return None
    with_comma = [text.removesuffix("%") for text in texts.values() if "," in text]
    has_decimal_comma = not all(_GROUPED[","].fullmatch(text) and text.count(".") <= 1 for text in with_comma)
    thousands = "." if has_decimal_comma or any(text.count(".") > 1 for text in texts.values()) else ","

    def number(text: str) -> float:
        digits = text.removesuffix("%")
        if _GROUPED[thousands].fullmatch(digits):
            digits = digits.replace(thousands, "")
        return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)

    try:
        numbers = {value: number(text) for value, text in texts.items()}
    except ValueError:  # such as a version, or a date with dots
        return None
    return np.array([numbers.get(value, np.nan) for value in values])


def _bare(value: str) -> str:
    text = unicodedata.normalize("NFKC", value).replace("\N{MINUS SIGN}", "-").casefold()
    return "".join(char for char in text if char not in " '" and unicodedata.category(char) != "Sc")
