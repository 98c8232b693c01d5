"""What an audit reads from a table besides its images: known groups, and a model's predictions and scores."""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from discod.arrays import Array, Indices, Texts
from discod.errors import DiscodError
from discod.inputs.labels import SCORE_PREFIXES, Naming, are_named, as_published, classes_of, label_column, with_labels
from discod.inputs.read import read_images
from discod.inputs.splits import KNOWN_SPLITS, TRAIN, VALIDATION, with_splits
from discod.inputs.table import ImageTable
from discod.inputs.text import canonical, is_missing, is_name, mapped, plain, usual_spellings
from discod.settings import DataOptions

MAX_CLASSES = 1000
MAX_GROUPS = 100
_GROUP_NAMES = ("group", "place")
_PREDICTION_NAMES = ("prediction", "pred", "predicted", "y_pred", "predicted_label", "predicted_class")
_PUBLISHED_GROUPS = {"male": ("female", "male"), "place": ("land", "water")}  # of CelebA and Waterbirds


@dataclass(frozen=True)
class AuditColumns:
    """The columns that the user named. Others are looked for under their usual names."""

    group: str | None = None
    prediction: str | None = None
    scores: Sequence[str] = ()
    group_names: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class AuditTable(ImageTable):
    """Every row has a label, and is in train, validation or test if the table has splits."""

    groups: Texts | None = None  # empty where nobody has labelled an image's
    predictions: Indices | None = None  # of the user's model, in `answers`; -1 where a training row has none
    scores: Array | None = None  # [images, classes], or [images, 1] for the second of two; NaN like the -1 above
    group_names: list[str] = field(default_factory=list)  # for the baseline that is told them
    score_columns: list[str] = field(default_factory=list)
    other_answers: list[str] = field(default_factory=list)  # predictions that are no class
    read_columns: frozenset[str] = frozenset()  # of groups, predictions and scores
    are_groups_named: bool = False  # by the user

    @property
    def answers(self) -> list[str]:
        return self.classes + self.other_answers

    @property
    def has_named_classes(self) -> bool:
        return are_named(self.classes)


def read_for_audit(data: Any, options: DataOptions, columns: AuditColumns) -> AuditTable:
    """Return the rows that an audit can use. The others are in `left_out`."""
    options = replace(options, other_columns=(columns.group, columns.prediction, *columns.scores))
    table = with_splits(read_images(data, options).only_boxes(), options.split_column)
    if table.sources is None:
        raise DiscodError(f"An audit needs the images, and {table.name} holds only embeddings.")
    if table.published == "celeba":
        columns = replace(columns, group=columns.group or "Male")
    is_celeba, (table, published) = table.published == "celeba", as_published(table, options)
    column = label_column(table, published.label_column)
    naming, _ = classes_of(table, column, published.classes)
    origin = f"the column {column!r} of {table.origin}"
    _require_class_count(len(naming.names), "--class" if published.classes else origin)

    table = with_labels(table, options)
    for absent in np.setdiff1d(range(len(naming.names)), table.class_numbers) if published.classes else ():
        raise DiscodError(f"No row has the class {naming.names[absent]!r} in {origin}.")
    table = table.without(table.class_numbers < 0, "Rows with no label")
    if not len(table):
        raise DiscodError(f"No row has a label in {origin}.")

    knows_order = bool(published.classes or column in table.class_names)
    audited = _with_answers(AuditTable(**vars(_in_known_splits(table))), columns, naming, knows_order)
    audited = _with_groups(audited, columns, is_celeba or table.published == "waterbirds")
    audited.require_files()
    return _without_empty_classes(_without_lone_splits(audited))


def read_scores(table: ImageTable, columns: Sequence[str], may_be_empty: bool = False) -> Array:
    """Return [rows, columns], with NaN for an empty cell. A comma is a decimal comma: scores have no thousands."""
    scores = np.full((len(table), len(columns)), np.nan)
    for number, column in enumerate(columns):
        for position, text in enumerate(table.columns[column]):
            if not text and not may_be_empty:
                raise DiscodError(f"{table.place(position, column)} is empty.")
            if text:
                scores[position, number] = _number(text)
                if not np.isfinite(scores[position, number]):
                    raise DiscodError(f"{table.place(position, column)}: {text!r} is not a finite number.")
    return scores


def _number(text: str) -> float:
    digits = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").replace(",", ".")
    try:
        return float(digits.removesuffix("%")) / (100 if digits.endswith("%") else 1)
    except ValueError:
        return np.nan


def _require_class_count(count: int, origin: str) -> None:
    if not 2 <= count <= MAX_CLASSES:
        raise DiscodError(f"An audit needs 2 to {MAX_CLASSES:,} classes; {origin} has {count:,}.")


def _in_known_splits(table: ImageTable) -> ImageTable:
    if not any(table.split_names):
        return replace(table, splits=None)
    is_other = np.array([split not in KNOWN_SPLITS for split in table.split_names])
    names = ", ".join(sorted(set(table.split_names[is_other]) - {""})[:20]) or "no split is given"
    if is_other.all():
        raise DiscodError(f"{table.origin} has the splits {names}; expected train, validation or test, or 0, 1 or 2.")
    return table.without(is_other, "Images in no train, validation or test split", f": {names}")


def _with_answers(table: AuditTable, columns: AuditColumns, naming: Naming, knows_order: bool) -> AuditTable:
    prediction_column = table.find(columns.prediction, _PREDICTION_NAMES, "--prediction-column")
    score_columns = _score_columns(table, columns.scores, naming)
    if prediction_column and not knows_order:
        _require_known_order(table, prediction_column, naming)
    table = _answered(table, [*filter(None, [prediction_column]), *score_columns], naming)
    table = replace(table, read_columns=frozenset(filter(None, [prediction_column, *score_columns])))
    if score_columns:  # only training rows still have gaps
        table = replace(table, scores=read_scores(table, score_columns, True), score_columns=score_columns)
    return _with_predictions(table, prediction_column, naming) if prediction_column else table


def _answered(table: AuditTable, columns: Sequence[str], naming: Naming) -> AuditTable:
    """Return the rows that the user's model has an answer for. "NA" is no answer, unless it is a class."""
    has_gap = np.zeros(len(table), bool)
    for column in columns:
        values = mapped(table.columns[column], lambda v: "" if is_missing(v) and naming.position(v) is None else v)
        table = table.with_column(column, values)
        has_gap |= values == ""
    # A model is seldom run on its training images, and they are needed only where nothing else can validate.
    if VALIDATION in table.split_names:
        has_gap &= table.split_names != TRAIN
    if has_gap.all():
        raise DiscodError(f"No row of {table.origin} has a value in {' and '.join(map(repr, columns))}.")
    return table.without(has_gap, "Rows with no answer from the model")


def _with_predictions(table: AuditTable, column: str, naming: Naming) -> AuditTable:
    values, count = table.columns[column], len(naming.names)
    others: dict[str, str] = {}  # the answers that are no class, by their plain form
    positions: dict[str, int] = {}
    # Beside 0, -1 is a model's refusal to answer, and not the first of two classes.
    is_refusal = "0" in map(canonical, set(values)) and naming.position("0") == naming.position("-1")

    def position_of(value: str) -> int:
        form, position = canonical(value), naming.position(value) if value else -1
        if position is None and re.fullmatch(r"-?\d*[.,]\d+(e-?\d+)?", form):
            place = table.place(values.tolist().index(value), column)
            raise DiscodError(f"{place}: {value!r} is no class. If it is a score, give it as --score-column.")
        if position is None or (is_refusal and form == "-1"):
            others.setdefault(form, value)
            return positions.setdefault(form, count + len(positions))
        return position

    predictions = mapped(values, position_of).astype(int)
    table = replace(table, predictions=predictions, other_answers=list(others.values()))
    if not others:
        return table
    some, is_other = ", ".join(map(repr, table.other_answers[:5])), predictions >= count
    if np.all(is_other | (predictions < 0)):
        raise DiscodError(
            f"None of the model's answers, such as {some}, is one of the classes {', '.join(naming.names[:20])}. "
            "Match an answer to a label with --class ANSWER=LABEL."
        )
    note = f"Answers that are none of the classes count as mistakes ({is_other.sum()} in all, such as {some})."
    return replace(table, notes=[*table.notes, note])


def _require_known_order(table: ImageTable, column: str, naming: Naming) -> None:
    """Without --class, nothing says which name a model's 0 stands for."""
    names = set(map(canonical, naming.names))
    codes = [value for value in dict.fromkeys(table.columns[column]) if value and not is_name(value)]
    if all(map(is_name, naming.names)) and (codes := [code for code in codes if canonical(code) not in names]):
        order = " ".join(f"--class {shlex.quote(name)}" for name in naming.names[:5])
        raise DiscodError(
            f"The column {column!r} of {table.origin} has values such as {codes[0]!r}, and the labels are words. "
            f"Give the classes in the order of your model's 0, 1, ...: for example, {order}"
            f"{' ...' if naming.names[5:] else ''}."
        )


def _with_groups(table: AuditTable, columns: AuditColumns, is_published: bool) -> AuditTable:
    """An empty cell, or "NA" unless it is given a name, is an image whose group nobody has labelled."""
    if (column := table.find(columns.group, _GROUP_NAMES, "--group-column")) is None:
        return table
    published = _PUBLISHED_GROUPS.get(plain(column), ()) if is_published else ()
    naming = Naming.parse(columns.group_names or published, "group")
    values = mapped(table.columns[column], lambda v: "" if is_missing(v) and naming.position(v) is None else v)
    spellings = usual_spellings(values)
    if len(set(spellings.values())) > MAX_GROUPS:
        raise DiscodError(
            f"The column {column!r} of {table.origin} has over {MAX_GROUPS} groups, the limit. "
            "If it says which images belong together, rename it and give it as --unit."
        )
    groups = mapped(values, lambda v: spellings[v] if (found := naming.position(v)) is None else naming.names[found])
    known = sorted(set(groups) - {""})
    table = replace(table, read_columns=table.read_columns | {column}, are_groups_named=bool(columns.group_names))
    return replace(table, groups=groups, group_names=naming.names or (known if all(map(is_name, known)) else []))


def _without_lone_splits(table: AuditTable) -> AuditTable:
    """A split with one class is usually unlabelled images under a stand-in label."""
    splits = table.split_names
    lone = [split for split in sorted(set(splits)) if not np.ptp(table.class_numbers[splits == split])]
    is_lone = np.array([split in lone for split in splits])
    return table if is_lone.all() else table.without(is_lone, "Splits with only one class", f": {', '.join(lone)}")


def _without_empty_classes(table: AuditTable) -> AuditTable:
    """A model may still give them as answers."""
    kept, empty = np.unique(table.class_numbers), np.setdiff1d(range(len(table.classes)), table.class_numbers)
    if not len(empty):
        return table
    _require_class_count(len(kept), table.name)
    order = np.concatenate([kept, empty, range(len(table.classes), len(table.answers))]).astype(int)
    moved, answers = np.append(np.argsort(order), -1), [table.answers[position] for position in order]
    predictions, scores = table.predictions, table.scores
    if scores is not None and predictions is None:
        predictions = np.where(np.isnan(scores).any(1), -1, scores.argmax(1))
    note = f"Classes with no image were left out: {', '.join(table.classes[n] for n in empty[:20])}."
    return replace(
        table,
        classes=answers[: len(kept)],
        other_answers=answers[len(kept) :],
        labels=moved[table.class_numbers],
        predictions=None if predictions is None else moved[predictions],
        scores=None if scores is None else scores[:, kept],
        score_columns=[table.score_columns[position] for position in kept] if table.score_columns else [],
        notes=[*table.notes, note],
    )


def _score_columns(table: ImageTable, wanted: Sequence[str], naming: Naming) -> list[str]:
    count = len(naming.names)
    spellings = [[value for value, meant in naming.positions.items() if meant == position] for position in range(count)]
    if wanted:
        if len(wanted) != count and (len(wanted), count) != (1, 2):
            raise DiscodError(f"Give a score column for each of the {count} classes, not {len(wanted)}.")
        columns = [table.require(name, (), "--score-column") for name in wanted]
        # Columns named after the classes go with them, in whatever order they were given.
        owners = [_class_named_in(column, naming) for column in columns]
        if owners == [0]:
            raise DiscodError(
                f"A single score column belongs to the second class, and {columns[0]!r} names the first: "
                "give the classes in the other order."
            )
        return [columns[owners.index(label)] for label in range(count)] if set(owners) == set(range(count)) else columns
    for prefix in SCORE_PREFIXES:
        found = [table.find(None, [f"{prefix}_{value}" for value in values], "--score-column") for values in spellings]
        if all(found) or (count == 2 and found[1]):
            return [column for column in found if column]
        if any(found):
            raise DiscodError(f"{table.origin} has no column '{prefix}_{naming.names[found.index(None)]}'.")
    return []


def _class_named_in(column: str, naming: Naming) -> int | None:
    words = canonical(column).split()
    endings = (naming.position(" ".join(words[start:])) for start in range(len(words)))
    return next((position for position in endings if position is not None), None)
