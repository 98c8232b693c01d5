"""The classes of a table, and which of its rows have one."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from discod.errors import DiscodError
from discod.inputs.dataset import Naming, usual_spellings
from discod.inputs.tables import Table, canonical, is_missing, plain

LABEL_NAMES = ("label", "class", "y", "target", "y_true", "true_label")
SCORE_PREFIXES = ("score", "prob", "probability", "logit")
_ONE_LABEL = "An audit takes one label for each image: make a column for each class, and audit them in turn."


def label_column(table: Table, wanted: str | None) -> str:
    if wanted is not None or table.find(None, LABEL_NAMES, "--label-column") is None:
        for column in table.list_columns:
            if plain(column) in ([plain(wanted)] if wanted else [*LABEL_NAMES, "labels"]):
                raise DiscodError(f"The column {column!r} of {table.path} holds lists of labels. {_ONE_LABEL}")
    return table.require(wanted, LABEL_NAMES, "--label-column")


def classes_of(tables: Sequence[Table], wanted: str | None, given: Sequence[str]) -> tuple[Naming, set[str]]:
    """The user's classes, or a `ClassLabel`'s in its order, or else the labels' values; and what stands for none."""
    first, column = tables[0], label_column(tables[0], wanted)
    values = [value for table in tables for value in table.cells[label_column(table, wanted)]]
    names = first.class_names.get(column, [])
    # "NA" is a class where it is named as one, or has a score.
    named = {canonical(text.partition("=")[0]) for text in (*given, *names)}
    named |= {plain(name).partition(" ")[2] for name in first.cells if plain(name).startswith(SCORE_PREFIXES)}
    gaps = {value for value in _gaps(set(values)) if not value or canonical(value) not in named}
    if given:
        return Naming.parse(given, "class"), gaps
    if not names:
        names = sorted(set(usual_spellings([value for value in values if value not in gaps]).values()), key=_in_order)
        _require_single(names, f"The column {column!r} of {first.path}")
    return Naming.of([(name, name) for name in names], "class"), gaps


def _gaps(values: Collection[str]) -> set[str]:
    """-1 marks a row with no label, except against 1 alone, in CelebA's manner."""
    gaps = set(filter(is_missing, values))
    is_signed = {canonical(value) for value in values if value not in gaps} == {"-1", "1"}
    return gaps | {value for value in values if canonical(value) == "-1" and not is_signed}


def _require_single(names: Sequence[str], where: str) -> None:
    """The cell "tench, Tinca tinca" is one label. "cat, dog" is two, if each is also found in another cell."""
    parts = {name: {canonical(part.strip(" '\"[](){}")) for part in re.split(r"[,;|]", name)} for name in names}
    counts = Counter(part for of_name in parts.values() for part in of_name)
    for name, of_name in parts.items():
        if len(of_name) > 1 and (name[0] in "[{" or all(counts[part] > 1 for part in of_name)):
            raise DiscodError(
                f"{where} has several labels in a cell, such as {name!r}. {_ONE_LABEL} "
                "If each such cell is a class of its own, list the classes with --class."
            )


def _in_order(name: str) -> tuple[int, str]:
    text = canonical(name)
    return len(text) if text.isdigit() else 0, text
