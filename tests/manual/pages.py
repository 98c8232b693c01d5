"""The manual's pages, and the examples in them. docs/development.md describes the mark on those that cannot run."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MARK = "*Not run by the tests:"


@dataclass(frozen=True)
class Example:
    place: str  # the page and the line
    language: str
    code: str  # the lines to run
    left_out: str  # the lines that a mark covers


def read_examples(page):
    tokens = MarkdownIt().parse(page.read_text())
    for position, block in enumerate(tokens):
        if block.type not in ("fence", "code_block") or block.info == "text":
            continue
        if not block.info and "discod" not in block.content:  # the content of a file, or a program's output
            continue
        before = tokens[position - 2].content if position >= 2 else ""
        lines = block.content.splitlines(keepends=True)
        left_out = _marked_lines(before, lines) if before.startswith(MARK) else []
        code = "".join(line for line in lines if line not in left_out)
        yield Example(f"{page.name}:{block.map[0] + 1}", block.info, code, "".join(left_out))


def _marked_lines(mark, lines):
    named = re.search(r"the `(.+?)` line", mark)
    return [line for line in lines if not named or line.startswith(named[1])]


def commands_in(code):
    """The words of each line of shell code. The tests already run in the environment that `./dev` would make."""
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words[1:] if words[0] == "./dev" else words for words in lines if words]


TUTORIAL = ROOT / "docs/tutorial.md"  # whose steps run in order, in a test of their own
EXAMPLES = [example for page in PAGES if page != TUTORIAL for example in read_examples(page)]
