"""A comparison for the terminal and as a page."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from discod.records.audit import Bias
from discod.records.comparison import LIKELY, Change, Check, Comparison, Concept
from discod.records.diffusion import Record
from discod.report.diffusion import sheets
from discod.report.evidence import UNSURE, changes_to_show, concepts_to_show, evidence_cells, evidence_sentence
from discod.report.image_map import still_of
from discod.report.page import render, thumbnail_side
from discod.report.text import image_name, p_text, printable
from discod.stats.permutation import LEVEL

_LEAST_CONFIDENCE = 0.05  # for a headline


@dataclass(frozen=True)
class Headline:
    """What the terminal, the report and the app all say first about the shared concept or a set's."""

    label: str
    is_doubtful: bool
    confidence: str = ""
    evidence: str = ""
    also: str = ""
    counts: tuple[str, str] = ("", "")  # the evidence, for a narrow table


def is_guess(concept: Concept | Change | Bias) -> bool:
    return concept.confidence is not None and concept.confidence < LIKELY


def confidence_text(concept: Concept | Change) -> str:
    if concept.confidence is None:
        return ""
    percent = f"{min(int(100 * concept.confidence), 99)}%"  # rounded down, so that no guess shows as 50%
    return f"a guess, {percent}" if is_guess(concept) else percent


def worded(concept: Concept | Change) -> str:
    return f"{concept.label}?" if is_guess(concept) else concept.label


def _headline(ranked: list[Concept], home: int | None, comparison: Comparison) -> Headline:
    first, *others = ranked
    if first.confidence is not None and first.confidence < _LEAST_CONFIDENCE and first.tokens is None:
        return Headline("no good word", True, also=", ".join(map(worded, ranked[:3])))
    evidence, counts = evidence_sentence(first, home, comparison), evidence_cells(first, home, comparison)
    return Headline(
        worded(first), is_guess(first), confidence_text(first), evidence, ", ".join(map(worded, others)), counts
    )


def shared_headline(comparison: Comparison) -> Headline:
    ranked = comparison.shared
    if not comparison.shared_is_notable:
        return Headline("nothing notable", True, also=", ".join(map(worded, ranked[:3])))
    return _headline(ranked, None, comparison)


def distinct_headline(position: int, comparison: Comparison) -> Headline:
    ranked = concepts_to_show(position, comparison)
    if not ranked or comparison.verdict == "no_difference_found":
        return Headline("nothing found", True, also=", ".join(map(worded, ranked[:3])))
    return _headline(ranked, position, comparison)


def has_no_good_word(comparison: Comparison) -> bool:
    firsts = [concept for found in comparison.sets for concept in found.distinct[:1]]
    is_calibrated = comparison.settings.get("calibrated", False)  # or else every label is a guess, good or not
    named: list[Concept | Change] = [*firsts, *comparison.changes]
    return comparison.verdict == "different" and is_calibrated and all(map(is_guess, named))


def verdict_sentence(comparison: Comparison) -> str:
    if comparison.p_value is None:
        return "Too few images to test whether the sets differ: read the words as descriptions only."
    if has_no_good_word(comparison):
        return f"The sets differ ({p_text(comparison.p_value)}), but I have no good word for it."
    if comparison.verdict == "different":
        return f"The sets differ ({p_text(comparison.p_value)})."
    return f"No difference found ({p_text(comparison.p_value)}): any distinct words may be chance."


def check_sentence(check: Check, comparison: Comparison) -> str:
    name, p_value = comparison.sets[check.strongest_in].name, check.adjusted_p_value or check.p_value
    test = "too few images to test" if p_value is None else p_text(p_value)
    scores_differ = p_value is not None and p_value <= LEVEL
    if check.seen is None:
        return f"{f'stronger in {name}' if scores_differ else 'no difference found'} ({test})"
    if check.seen <= LIKELY and not (check.is_counted and any(check.coverage)):
        higher = f"though its scores are higher in {name}" if scores_differ else "and does not set them apart"
        return f"does not hold. It is not seen in the images, {higher}"
    seen = f"It is seen {evidence_sentence(check, check.strongest_in, comparison)}"
    if not check.is_counted:
        seen = f"It is seen in {name}, though {UNSURE}"
    if not scores_differ and check.p_value is not None and check.p_value <= LEVEL:
        tried = f"but {len(comparison.checks)} words were checked, and each raises the bar for all ({test})"
        return f"does not hold. {seen}. Alone its difference would count ({p_text(check.p_value)}), {tried}"
    return f"holds. {seen} ({test})" if check.holds else f"does not hold. {seen}; that does not set {name} apart"


def change_sentence(change: Change, comparison: Comparison) -> str:
    others = [found.name for found in comparison.sets if found.name != change.set]
    elsewhere = others[0] if len(others) == 1 else "the others"
    return f"{change.share:.0%} of {change.set}, against {change.other_share:.0%} of {elsewhere}"


def change_names(change: Change, most: int) -> list[str]:
    return [Path(file).name for file in change.files[:most]] or [f"row {row}" for row in change.rows[:most]]


def _changes_table(comparison: Comparison) -> Iterator[RenderableType]:
    if not (changes := changes_to_show(comparison)):
        return
    table = Table("Change", "Share", "", "Images", box=box.SIMPLE_HEAD, pad_edge=False)
    for change in changes:
        label = Text(printable(worded(change)), "italic" if is_guess(change) else "bold")
        images = f"{len(change.rows):,}, such as {change_names(change, 1)[0]}"
        share = Text(printable(change_sentence(change, comparison)))
        table.add_row(label, share, p_text(change.p_value), Text(printable(images), "dim"))
    yield table


def _distinctive_lines(comparison: Comparison) -> Iterator[str]:
    for found in comparison.sets if has_no_good_word(comparison) else ():
        if names := [image_name(found.images[position]) for position in found.telling[:3]]:
            yield f"Most distinctive in {found.name}: {', '.join(names)}."


def headlines(comparison: Comparison) -> list[Headline]:
    """The shared concept's, then each set's."""
    return [shared_headline(comparison), *(distinct_headline(n, comparison) for n in range(len(comparison.sets)))]


def comparison_table(comparison: Comparison) -> RenderableType:
    table = Table("", "Concept", "Confidence", "Photos", "In the others", box=box.SIMPLE_HEAD, pad_edge=False)
    titles, also = ["Shared", *(f"Only {found.name} ({found.image_count})" for found in comparison.sets)], []
    names = ["shared", *(f"in {found.name}" for found in comparison.sets)]
    for title, name, line in zip(titles, names, headlines(comparison), strict=True):
        label = Text(printable(line.label), "italic" if line.is_doubtful else "bold")
        table.add_row(Text(printable(title)), label, line.confidence, *line.counts)
        also += [Text(printable(f"Also {name}: {line.also}"), "dim")] * bool(line.also)
    lines = [
        verdict_sentence(comparison),
        *_distinctive_lines(comparison),
        *(f'Check "{check.label}": {check_sentence(check, comparison)}.' for check in comparison.checks),
        *comparison.notes,
    ]
    return Group(table, *_changes_table(comparison), *(Text(printable(line)) for line in lines), *also)


def comparison_page(comparison: Comparison, records: dict[Path, Record], thumbnails: bool) -> bytes:
    return render(
        "comparison.html",
        comparison._in_memory,
        side=thumbnail_side(len(comparison.sets)),
        result=comparison,
        thumbnails=thumbnails,
        sheets=sheets(comparison, records, thumbnails),
        verdict=verdict_sentence(comparison),
        headlines=headlines(comparison),
        has_no_good_word=has_no_good_word(comparison),
        confidence_text=confidence_text,
        worded=worded,
        evidence_sentence=evidence_sentence,
        dots=still_of(comparison),
        check_sentence=check_sentence,
        changes=changes_to_show(comparison),
        concepts_to_show=concepts_to_show,
        change_sentence=change_sentence,
        change_names=change_names,
        p_text=p_text,
    )
