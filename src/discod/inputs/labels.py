"""The classes of a table, and each row's."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from discod.errors import DiscodError
from discod.inputs.table import LABEL_NAMES, ImageTable
from discod.inputs.text import canonical, is_missing, is_name, mapped, plain, usual_spellings
from discod.settings import DataOptions

SCORE_PREFIXES = ("score", "prob", "probability", "logit")
WATERBIRDS_CLASSES, CELEBA_CLASSES = ("landbird", "waterbird"), ("non-blond person", "blond person")
_CODE = re.compile(r"[a-z]\d{4,}|(class|cls|label|category) ?\d+")  # such as WordNet's n09284015
_UNLABELLED = re.compile(r"_?(un ?(label+ed|sorted|classified|annotated)|no labels?|to label)( (data|images|set))?")
_ONE_LABEL = "An audit takes one label for each image: make a column for each class, and audit them in turn."


@dataclass(frozen=True)
class Naming:
    """Names for the values of a column, each given as NAME or VALUE=NAME."""

    names: list[str]
    positions: dict[str, int]  # by the plain form of a value

    @classmethod
    def parse(cls, given: Sequence[str], what: str) -> "Naming":
        pairs = [(text.partition("=")[0].strip(), text.split("=", 1)[-1].strip()) for text in given]
        if not all(value and name for value, name in pairs):
            raise DiscodError(f"A {what} name is empty.")
        return cls.of(pairs, what)

    @classmethod
    def of(cls, pairs: Sequence[tuple[str, str]], what: str) -> "Naming":
        positions: dict[str, int] = {}
        names: set[str] = set()
        for position, (value, name) in enumerate(pairs):
            if canonical(value) in positions or canonical(name) in names:
                raise DiscodError(f"The {what} {name!r} is given twice.")
            positions[canonical(value)] = position
            names.add(canonical(name))
        by_name = {canonical(name): position for position, (_, name) in enumerate(pairs)}
        # 0, 1, ... stand for the names in their order, unless numbers were given a meaning.
        counted = not any(value.removeprefix("-").isdigit() for value in positions)
        by_number = {str(position): position for position in range(len(pairs) if counted else 0)}
        known = by_number | by_name | positions
        if len(pairs) == 2:
            for spellings in (("0", "false", "-1"), ("1", "true")):
                meant = [known[spelling] for spelling in spellings if spelling in known]
                known = dict.fromkeys(spellings, meant[0]) | known if meant else known
        return cls([name for _, name in pairs], known)

    def position(self, value: str) -> int | None:
        return self.positions.get(canonical(value))


def with_labels(table: ImageTable, options: DataOptions) -> ImageTable:
    """Return the table with its `classes` and `labels`, or as it is if it has no labels and none were asked for."""
    if not (options.label_column or options.classes or table.published or table.has_column(LABEL_NAMES)):
        return table
    table, options = as_published(table, options)
    column = label_column(table, options.label_column)
    naming, gaps = classes_of(table, column, options.classes)

    def position(value: str) -> int:
        if value in gaps:
            return -1
        if (found := naming.position(value)) is None:
            raise DiscodError(
                f"{table.place(table.columns[column].tolist().index(value), column)}: unknown class {value!r}; "
                f"expected {', '.join(naming.names[:20])}. A value is given a name as VALUE=NAME."
            )
        return found

    labels = mapped(table.columns[column], position).astype(int)
    used = {column} if plain(column) in map(plain, LABEL_NAMES) else set()
    return replace(table, classes=naming.names, labels=labels, used_columns=table.used_columns | used)


def as_published(table: ImageTable, options: DataOptions) -> tuple[ImageTable, DataOptions]:
    """Return the options with the classes of Waterbirds or CelebA, and the table marked if they are those in use."""
    classes = tuple(options.classes)
    if table.published == "celeba":
        column = options.label_column or "Blond_Hair"
        if plain(column) != "blond hair":
            return replace(table, published=None), options
        if len(classes) == 2 and plain(classes[1]).startswith(("non", "not")):
            classes = classes[::-1]
        return table, replace(options, classes=classes or CELEBA_CLASSES, label_column=column)
    # Waterbirds' classes are matched by name, so their order cannot swap them.
    has_layout = {"img filename", "y"} <= set(map(plain, table.columns)) and options.label_column in (None, "y")
    if has_layout and {plain(name).replace(" ", "") for name in classes} in (set(), set(WATERBIRDS_CLASSES)):
        numbered = [f"{y}={name}" for y, name in enumerate(WATERBIRDS_CLASSES)]
        return replace(table, published="waterbirds"), replace(options, classes=numbered)
    return table, options


def label_column(table: ImageTable, wanted: str | None) -> str:
    if wanted is not None or table.find(None, LABEL_NAMES, "--label-column") is None:
        for column in table.list_columns:
            if plain(column) in ([plain(wanted)] if wanted else [*LABEL_NAMES, "labels"]):
                raise DiscodError(f"The column {column!r} of {table.origin} holds lists of labels. {_ONE_LABEL}")
    if "label" in table.class_names and "label" not in table.columns and not wanted:
        raise DiscodError(f"{table.origin} holds neither a metadata.csv nor a folder for each class.")
    return table.require(wanted, LABEL_NAMES, "--label-column")


def classes_of(table: ImageTable, column: str, given: Sequence[str]) -> tuple[Naming, set[str]]:
    """Return the classes, and the values that stand for none.

    The classes are the user's, or a `ClassLabel`'s in its order, or else the column's values.
    """
    values, names = table.columns[column], table.class_names.get(column, [])
    # "NA" is a class where it is named as one, or has a score.
    named = {canonical(text.partition("=")[0]) for text in (*given, *names)}
    named |= {plain(name).partition(" ")[2] for name in table.columns if plain(name).startswith(SCORE_PREFIXES)}
    gaps = {value for value in _gaps(set(values)) if not value or canonical(value) not in named}
    if given:
        return Naming.parse(given, "class"), gaps
    if not names:
        names = sorted(set(usual_spellings(value for value in values if value not in gaps).values()), key=_in_order)
        _require_single(names, f"The column {column!r} of {table.origin}")
    return Naming.of([(name, name) for name in names], "class"), gaps


def is_unlabelled(name: str) -> bool:
    return bool(_UNLABELLED.fullmatch(plain(name)))


def are_named(classes: Sequence[str]) -> bool:
    """Return whether the classes' names say something to a model."""
    return all(is_name(name) and not _CODE.fullmatch(canonical(name)) for name in classes)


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
