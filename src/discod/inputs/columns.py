"""What the columns of a table mean."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from discod.arrays import Array, Indices
from discod.errors import DiscodError
from discod.inputs.dataset import (
    MAX_GROUPS,
    SPLIT_NAMES,
    TEST,
    TRAIN,
    VALIDATION,
    Columns,
    Dataset,
    Naming,
    check_classes,
    is_name,
    usual_spellings,
)
from discod.inputs.labels import LABEL_NAMES, SCORE_PREFIXES, classes_of, label_column
from discod.inputs.tables import (
    PATH_NAMES,
    SPLIT_COLUMNS,
    Table,
    canonical,
    find_path_column,
    image_sources,
    is_missing,
    plain,
    units_in,
)

_GROUP = ("group", "place")
_PREDICTION = ("prediction", "pred", "predicted", "y_pred", "predicted_label", "predicted_class")
_SPLITS = SPLIT_NAMES | {"0": TRAIN, "1": VALIDATION, "2": TEST}


def header_names(columns: Columns) -> list[str]:
    named = (columns.path, columns.label, columns.split, columns.group, columns.unit, columns.prediction)
    return [*filter(None, named), *columns.scores, *PATH_NAMES, *LABEL_NAMES, *SPLIT_COLUMNS]


def dataset_from_tables(
    tables: Sequence[Table],
    classes: Sequence[str],
    group_names: Sequence[str],
    columns: Columns,
    image_folder: Path | None,
) -> Dataset:
    """One table, or one for each split."""
    find_path_column(tables[0], columns.path)
    notes, others, parts = list[str](), dict[str, tuple[int, str]](), []
    if "label" in tables[0].class_names and "label" not in tables[0].cells and not columns.label:
        raise DiscodError(f"{tables[0].path} holds neither a metadata.csv nor a folder for each class.")
    tables = [kept for table in tables if len((kept := _in_known_splits(table, columns, notes)).cells)] or tables
    naming, gaps = classes_of(tables, columns.label, classes)
    origin = f"the column {label_column(tables[0], columns.label)!r} of {tables[0].path}"
    check_classes(naming.names, "--class" if classes else origin)
    values = {value for table in tables for value in table.cells[label_column(table, columns.label)].unique()} - gaps
    if classes and None not in (present := set(map(naming.position, values))):
        for position in set(range(len(naming.names))) - present:
            raise DiscodError(f"No row has the class {naming.names[position]!r} in {origin}.")
    for table in tables:
        column = label_column(table, columns.label)
        if (is_gap := table.cells[column].isin(gaps).to_numpy()).any():
            note = f"Rows with no label were left out ({is_gap.sum()} in all, first {table.where(is_gap.argmax())})."
            notes += [note] * (not table.gap_notes)
        notes += table.gap_notes
        if not is_gap.all():
            knows_order = bool(classes or column in table.class_names)
            rows = _Rows(table.where_true(~is_gap), columns, naming, notes, others)
            parts.append(rows.dataset(knows_order, group_names, image_folder))
    if not parts:
        raise DiscodError(f"No row has a label in {origin}.")
    dataset = replace(Dataset.joined(parts), notes=notes, other_answers=[text for _, text in others.values()])
    if others and dataset.predictions is not None:
        some, is_other = ", ".join(map(repr, dataset.other_answers[:5])), dataset.predictions >= len(naming.names)
        if np.all(is_other | (dataset.predictions < 0)):
            raise DiscodError(
                f"None of the model's answers, such as {some}, is one of the classes {', '.join(naming.names[:20])}. "
                "Match an answer to a label with --class ANSWER=LABEL."
            )
        notes.append(
            f"Answers that are none of the classes count as mistakes ({is_other.sum()} in all, such as {some})."
        )
    return dataset


@dataclass(frozen=True)
class _Rows:
    """A table's labelled rows. It adds to `notes`, and to `others`: the answers that are no class."""

    table: Table
    columns: Columns
    naming: Naming
    notes: list[str]
    others: dict[str, tuple[int, str]]  # by plain form: the position in `Dataset.answers`, and the spelling

    def dataset(self, knows_order: bool, group_names: Sequence[str], image_folder: Path | None) -> Dataset:
        table, columns, naming = self.table, self.columns, self.naming
        self._labels(table)  # a wrong class is the likelier cause of a missing column
        prediction_column = table.find(columns.prediction, _PREDICTION, "--prediction-column")
        score_columns = _score_columns(table, columns.scores, naming)
        if prediction_column and not knows_order:
            _require_known_order(table, prediction_column, naming)
        self.notes.extend(table.notes)
        table = _answered(
            table, [*filter(None, [prediction_column]), *score_columns], columns.split, naming, self.notes
        )
        groups = _groups(table, columns.group, group_names)
        known = sorted(set(groups or ()) - {""})
        return Dataset(
            name=name_of_table(table),
            classes=naming.names,
            labels=self._labels(table),
            splits=read_splits(table, columns.split),
            groups=groups,
            group_names=Naming.parse(group_names, "group").names or (known if all(map(is_name, known)) else []),
            units=units_in(table, columns.unit, self.notes),
            predictions=self._answers(table, prediction_column) if prediction_column else None,
            # Only training rows still have gaps.
            scores=read_scores(table, score_columns, [True] * len(table.cells)) if score_columns else None,
            score_columns=score_columns,
            paths=image_sources(table, find_path_column(table, columns.path), image_folder),
            rows=table.cells.index.to_numpy(),
        )

    def _labels(self, table: Table) -> Indices:
        return read_labels(table, self.columns.label, self.naming, ())

    def _answers(self, table: Table, column: str) -> Indices:
        values, positions = table.cells[column].tolist(), {"": -1}
        # Beside 0, -1 is a model's refusal to answer, and not the first of two classes.
        is_refusal = "0" in map(canonical, set(values)) and self.naming.position("0") == self.naming.position("-1")
        for value in filter(None, dict.fromkeys(values)):
            form, position = canonical(value), self.naming.position(value)
            if position is None and re.fullmatch(r"-?\d*[.,]\d+(e-?\d+)?", form):
                where = table.where(values.index(value), column)
                raise DiscodError(f"{where}: {value!r} is no class. If it is a score, give it as --score-column.")
            if position is None or (is_refusal and form == "-1"):
                position = self.others.setdefault(form, (len(self.naming.names) + len(self.others), value))[0]
            positions[value] = position
        return np.array([positions[value] for value in values])


def read_labels(table: Table, wanted: str | None, naming: Naming, gaps: Collection[str]) -> Indices:
    """-1 for one of `gaps`."""
    values = table.cells[column := label_column(table, wanted)].tolist()
    positions = {value: -1 if value in gaps else naming.position(value) for value in dict.fromkeys(values)}
    for value in (value for value, position in positions.items() if position is None):
        raise DiscodError(
            f"{table.where(values.index(value), column)}: unknown class {value!r}; expected "
            f"{', '.join(naming.names[:20])}. A value is given a name as VALUE=NAME."
        )
    return np.array([positions[value] for value in values])


def audit_columns(table: Table, columns: Columns) -> list[str]:
    """Those that an audit may read, other than the paths, the labels and the splits."""
    known = set(map(plain, filter(None, (*_GROUP, *_PREDICTION, columns.group, columns.unit))))
    return [name for name in table.cells if plain(name) in known or plain(name).startswith(SCORE_PREFIXES)]


def name_of_table(table: Table) -> str:
    return table.name or (table.path.parent.name if table.path.stem.lower() == "metadata" else table.path.name)


def _in_known_splits(table: Table, columns: Columns, notes: list[str]) -> Table:
    """Without the images that no list names, and splits such as "unlabeled" and "extra"."""
    if not table.makes_splits or columns.split or "split" not in table.cells:
        return table
    splits = table.cells["split"]
    # Folders with no label are left out later, with a note of their own.
    has_label = table.cells["label"] != "" if table.gap_notes else True
    if not (splits[has_label] if table.gap_notes else splits).any():
        return replace(table, cells=table.cells.drop(columns="split"))
    if (is_lost := (~splits.map(canonical).isin(_SPLITS) & has_label).to_numpy()).any():
        names = ", ".join(sorted(set(splits[is_lost]) - {""})) or "no list names them"
        notes.append(f"Images in no train, validation or test split were left out ({is_lost.sum():,} in all: {names}).")
    return table.where_true(~is_lost)


def read_scores(table: Table, columns: Sequence[str], may_be_empty: Sequence[bool] = ()) -> Array:
    return np.column_stack([table.numbers(column, may_be_empty) for column in columns])


def _require_known_order(table: Table, column: str, naming: Naming) -> None:
    """Without --class, nothing says which name a model's 0 stands for."""
    names = set(map(canonical, naming.names))
    codes = [value for value in table.cells[column].unique() if value and not is_name(value)]
    if all(map(is_name, naming.names)) and (codes := [code for code in codes if canonical(code) not in names]):
        order = " ".join(f"--class {shlex.quote(name)}" for name in naming.names[:5]) + " ..." * len(naming.names[5:6])
        raise DiscodError(
            f"The column {column!r} of {table.path} has values such as {codes[0]!r}, and the labels are words. "
            f"Give the classes in the order of your model's 0, 1, ...: for example, {order}."
        )


def _answered(table: Table, columns: Sequence[str], split: str | None, naming: Naming, notes: list[str]) -> Table:
    """Without the rows that the user's model has no answer for. "NA" is no answer, unless it is a class."""
    cells, has_gap = table.cells.copy(deep=False), np.zeros(len(table.cells), bool)
    for column in columns:
        gaps = [value for value in cells[column].unique() if is_missing(value) and naming.position(value) is None]
        cells[column] = cells[column].mask(cells[column].isin(gaps), "")
        has_gap |= (cells[column] == "").to_numpy()
    # A model is seldom run on its training images, and they are needed only where nothing else can validate.
    if (splits := read_splits(table, split)) and VALIDATION in splits:
        has_gap &= np.array(splits) != TRAIN
    if has_gap.all():
        raise DiscodError(f"No row of {table.path} has a value in {' and '.join(map(repr, columns))}.")
    if has_gap.any():
        first = table.where(int(has_gap.argmax()))
        notes.append(f"Rows with no answer from the model were left out ({has_gap.sum()} in all, first {first}).")
    return replace(table, cells=cells).where_true(~has_gap)


def read_splits(table: Table, wanted: str | None, is_strict: bool = True) -> list[str] | None:
    if (column := table.find(wanted, SPLIT_COLUMNS, "--split-column")) is None:
        return None
    if not is_strict:
        meanings = {v: _SPLITS.get(canonical(v), "" if is_missing(v) else v) for v in table.cells[column].unique()}
        return table.cells[column].map(meanings).tolist()
    values = table.texts(column)
    meanings = {value: _SPLITS.get(canonical(value), "") for value in dict.fromkeys(values)}
    for value in (value for value, meaning in meanings.items() if not meaning):
        where = table.where(values.index(value), column)
        raise DiscodError(f"{where}: unknown split {value!r}; expected train, validation or test, or 0, 1 or 2.")
    return [meanings[value] for value in values]


def _groups(table: Table, wanted: str | None, names: Sequence[str]) -> list[str] | None:
    """An empty cell, or "NA" unless it is given a name, is an image whose group nobody has labelled."""
    if (column := table.find(wanted, _GROUP, "--group-column")) is None:
        return None
    naming = Naming.parse(names, "group")
    gaps = {value for value in table.cells[column].unique() if is_missing(value) and naming.position(value) is None}
    values = ["" if value in gaps else value for value in table.cells[column]]
    spellings = usual_spellings(values)
    if len(set(spellings.values())) > MAX_GROUPS:
        raise DiscodError(
            f"The column {column!r} of {table.path} has over {MAX_GROUPS} groups, the limit. "
            "If it says which images belong together, rename it and give it as --unit."
        )
    named = {value: naming.position(value) for value in spellings}
    return [spellings[value] if (found := named[value]) is None else naming.names[found] for value in values]


def _score_columns(table: Table, wanted: Sequence[str], naming: Naming) -> list[str]:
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
            raise DiscodError(f"{table.path} has no column '{prefix}_{naming.names[found.index(None)]}'.")
    return []


def _class_named_in(column: str, naming: Naming) -> int | None:
    words = canonical(column).split()
    endings = (naming.position(" ".join(words[start:])) for start in range(len(words)))
    return next((position for position in endings if position is not None), None)
