"""Which names stand for which split. Folders, shards, lists, dicts and columns are all read here."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from discod.inputs.table import SPLIT_COLUMNS, ImageTable
from discod.inputs.text import canonical, is_missing, mapped, usual_spellings

TRAIN, VALIDATION, TEST = KNOWN_SPLITS = "train", "validation", "test"
_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
    # These may be either of the last two, so the other splits decide: see `name_splits`.
    **dict.fromkeys(("eval", "evaluation"), "eval"),
    **dict.fromkeys(("holdout", "heldout"), "holdout"),
}
_FILLERS = {"set", "data", "dataset", "split", "images", "image", "imgs", "img", "photos"}
_NUMBERED = {"0": TRAIN, "1": VALIDATION, "2": TEST}  # as in Waterbirds and CelebA


def _terms(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    joined = re.sub(r"(hold|held)[\W_]out", r"\1out", spaced)
    return [term.removesuffix("set") or term for term in re.findall(r"[^\W\d_]+", joined)]


def split_of(name: str) -> str:
    """Return the split that a name such as "val2017", "TestSet" or "seg_train" tells of, or nothing."""
    meanings = {_WORDS[term] for term in _terms(name) if term in _WORDS}
    meanings = meanings.intersection(KNOWN_SPLITS) or meanings
    return meanings.pop() if len(meanings) == 1 else ""


def other_words(name: str) -> tuple[str, ...]:
    """Return what a name says besides its split: nothing for "test_images", and "tube" for "test tube"."""
    return tuple(term for term in _terms(name) if term not in _WORDS and term not in _FILLERS)


def is_split_name(name: str) -> bool:
    return bool(split_of(name)) and not other_words(name)


def split_in(file: Path, root: Path) -> str:
    """Return the split that a file's folders below `root` tell of."""
    return next(filter(None, map(split_of, file.parent.parts[len(root.parts) :])), "")


def name_splits(names: Iterable[str]) -> dict[str, str]:
    """Return the split for each name: train, validation, test, or else the name itself. Missing values have none.

    A holdout or evaluation split is the test split, or the validation split if there is a test split. Where both are
    taken it keeps its name, since merging two splits would hide what leaks between them.
    """
    spellings = usual_spellings(names)
    splits = {
        name: "" if is_missing(name) else _NUMBERED.get(canonical(name)) or split_of(name) or spelling
        for name, spelling in spellings.items()
    }
    free = [split for split in (TEST, VALIDATION) if split not in splits.values()]
    vague = dict(zip((word for word in ("holdout", "eval") if word in splits.values()), free, strict=False))
    return {name: vague.get(split, split) for name, split in splits.items()}


def in_split_order(names: Iterable[str]) -> list[str]:
    """Return train, validation and test first."""
    names = set(names)
    return [name for name in KNOWN_SPLITS if name in names] + sorted(names.difference(KNOWN_SPLITS))


def with_splits(table: ImageTable, wanted: str | None) -> ImageTable:
    """Return the table with its `splits`, from the column that the user named or the one with a usual name."""
    is_made = wanted is None and "split" in table.made_columns
    column = "split" if is_made else table.find(wanted, SPLIT_COLUMNS, "--split-column")
    if column is None:
        return table
    splits = mapped(table.columns[column], name_splits(table.columns[column]).__getitem__)
    used = {column} if canonical(column) in SPLIT_COLUMNS else set()
    return replace(table, splits=splits if any(splits) else None, used_columns=table.used_columns | used)
