"""Text and figures on their way to a terminal or a page."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey, and the stray bytes of odd file names."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def short_paths(paths: Sequence[str]) -> Callable[[str], str]:
    """Gives a path without the folder that all of these lie in."""
    folders = {os.path.dirname(path) for path in paths if os.path.isabs(path)}
    start = os.path.join(os.path.commonpath(folders), "") if len({Path(f).drive for f in folders}) == 1 else ""
    return lambda path: path.removeprefix(start)


def counted(count: int, noun: str, singular: str = "", plural: str = "") -> str:
    """With the verb that agrees."""
    return (
        f"1 {noun} {singular}" if count == 1 else f"{count:,} {noun}{'es' if noun.endswith('x') else 's'} {plural}"
    ).strip()


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
