"""The text format that lists words, and lists as people type or export them. See docs/vocabulary.md."""

import csv
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

from discod.errors import DiscodError
from discod.vocabulary.words import CAPTIONS, OBJECT, Word, merged

log = logging.getLogger("discod")

WordsInput = str | os.PathLike[str] | Iterable[str]

MAX_WORDS = 50_000
_MAX_FILE_BYTES = 5_000_000
_LONGEST_ROW = 100_000  # of a table, in characters; the csv module refuses longer cells
_SEPARATORS = r"[,;\t|]"
_BULLET = re.compile(
    r"^\s*(?:(?:[-*+\u2022\u00b7\u2013\u2014\u25aa\u25e6]|\(?\d+[.):]|[a-z]\))\s+|[-\u2022]\s*|\[[ xX]\]\s+)+"
)
_COMMENT = re.compile(r"(?:^[\s\"]*|\s)(?:#(?![\d,;\t])|//).*")
_WORD_HEADER = re.compile(r"(?:\w+[ _])?(?:word|term|phrase|label|name|class|category|concept|keyword)(?:s|es)?")
_ID_HEADER = re.compile(r"(?:\w+[ _])?(?:id|index|idx|no\.?|nr|number|code)|#")


def users_words(given: WordsInput | None, required: bool = False) -> list[Word]:
    if given is None:
        if required:
            raise DiscodError("To search only your own words, give a word list (--words).")
        return []
    return read_words(given) if isinstance(given, str | os.PathLike) else _parse_typed(given, "The word list")


def read_words(path: str | os.PathLike[str]) -> list[Word]:
    path = Path(path).expanduser()
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise DiscodError(f"{path} is larger than {_MAX_FILE_BYTES // 10**6} MB, the limit for a word list.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DiscodError(f"Cannot read the word list {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DiscodError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    return _parse_typed(text.splitlines(), str(path))


def _parse_typed(lines: Iterable[str], origin: str) -> list[Word]:
    bare = [_BULLET.sub("", _COMMENT.sub("", line)) for line in lines]
    return parse_words(_word_column(bare, origin), origin)


def _word_column(lines: list[str], origin: str) -> list[str]:
    """Of a table with a header, the column of words. Other lines stay as they are."""
    rows = [[cell.strip() for cell in _cells(line)] for line in lines]
    for start in [number for number, row in enumerate(rows) if any(row)][:3]:  # a title may stand above the header
        header = [cell.casefold() for cell in rows[start]]
        ids = [place for place, cell in enumerate(header) if _ID_HEADER.fullmatch(cell)]
        named = [place for place, cell in enumerate(header) if _WORD_HEADER.fullmatch(cell)]
        others = [place for place, cell in enumerate(header) if cell and place not in ids]
        is_first = not any(map(any, rows[:start]))
        if (ids and others) or (
            is_first and named and " " not in header[named[0]] and any(map(any, rows[start + 1 :]))
        ):
            if len(columns := named or others) > 1:
                raise DiscodError(f"{origin}, line {start + 1} looks like a header: name one of its columns 'word'.")
            log.warning(
                "%s: taking line %d as a header, and the words from below %r.", origin, start + 1, header[columns[0]]
            )
            return [""] * (start + 1) + ["".join(row[columns[0] : columns[0] + 1]) for row in rows[start + 1 :]]
    return lines


def _cells(line: str) -> list[str]:
    """A quoted cell may hold separators, which then all read as commas."""
    return next(
        csv.reader([re.sub(_SEPARATORS, ",", re.sub(r"[\0\r\n]", " ", line[:_LONGEST_ROW]))], skipinitialspace=True), []
    )


def parse_words(lines: Iterable[str], origin: str) -> list[Word]:
    """Read "[kind]" headings, "wider: narrower, narrower" lines and plain lists."""
    mentions: list[Word] = []
    kind = OBJECT

    def add(text: str, parent: str | None) -> str:
        text = text.strip().strip('"')
        mark = text[0] if re.match(r"[~*+!^@]\w", text) else ""
        label = " ".join(text.removeprefix(mark).split())
        if re.fullmatch(r"[\d\W]*", label):  # an id, a count or a rule
            return ""
        mentions.append(Word(label, kind, (parent,) if parent else (), mark))
        return label

    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise DiscodError(f"{origin} is not UTF-8 text; save it as UTF-8.")
        if line.lstrip(' \t"').startswith("#"):
            continue
        if heading := re.fullmatch(r'[\s"]*\[(.*)\][\s",;]*', line):
            kind = heading[1].strip().lower().replace("color", "colour")
            if kind not in CAPTIONS:
                raise DiscodError(f"{origin}, line {number}: no kind {kind!r}; use one of {', '.join(CAPTIONS)}.")
            continue
        wider, narrower = line.split(": ", 1) if ": " in line else ("", line)
        parent = add(wider, None) or None
        for text in re.split(_SEPARATORS, narrower):
            add(text, parent)
    if not (words := merged(mentions)):
        raise DiscodError(f"{origin} holds no words.")
    if len(words) > MAX_WORDS:
        raise DiscodError(f"{origin} holds {len(words):,} words; the limit is {MAX_WORDS:,}.")
    return words
