"""A comparison in words and cards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from discod.arrays import at_most
from discod.results.cards import Card, Chart, Gallery, Meter, Shot
from discod.results.comparison.record import Change, Check, ComparisonRecord, Concept, Idea, ImageSet
from discod.results.finding import group_label
from discod.results.text import capitalised, p_text, printable
from discod.settings import LIKELY
from discod.slices.select import MAX_PARTIAL
from discod.slices.slice import COLUMN, PIXELS
from discod.stats.intervals import Share
from discod.stats.permutation import ALPHA

_UNSURE = "its photos cannot be counted surely"
_ORIGINS = {PIXELS: "It is measured on the pixels.", COLUMN: "It is a column of your table."}


@dataclass(frozen=True)
class Headline:
    """What the terminal, the report and the app all say first about the shared concept or a set's."""

    label: str
    is_doubtful: bool
    confidence: str = ""
    evidence: str = ""
    also: str = ""
    counts: tuple[str, str] = ("", "")  # the evidence, for a narrow table
    heading: str = "More in"  # or "Only in", where that is known


def printed(ranked: Sequence[Concept]) -> list[Concept]:
    """Return the concepts but for the unlikely guesses. PEZ's confidence is not calibrated, so it hides none."""
    return [concept for concept in ranked if concept.tokens or not concept.is_unnamed]


def heading_of(concept: Concept, home: int) -> str:
    """Return "Only in" if the other sets are known to lack it, and otherwise "More in"."""
    is_elsewhere = any(share for position, share in enumerate(concept.coverage) if position != home)
    return "Only in" if concept.is_counted and not is_elsewhere else "More in"


def headlines(comparison: ComparisonRecord) -> list[Headline]:
    """Return the shared concept's, then each set's."""

    def headline(ranked: list[Concept], home: int | None, if_none: str | None) -> Headline:
        if if_none or not printed(ranked[:1]):
            return Headline(if_none or "no good word", True, also=_listed(ranked[:3]))
        first, *others = ranked
        evidence, counts = evidence_sentence(first, home, comparison), _evidence_cells(first, home, comparison)
        heading = "More in" if home is None else heading_of(first, home)
        return Headline(first.worded, first.is_guess, first.confidence_text, evidence, _listed(others), counts, heading)

    lines = [headline(comparison.shared, None, None if comparison.shared_is_notable else "nothing notable")]
    for position in range(len(comparison.sets)):
        ranked = concepts_to_show(position, comparison)
        is_found = ranked and comparison.verdict != "no_difference_found"
        lines.append(headline(ranked, position, None if is_found else "nothing found"))
    return lines


def _listed(concepts: Sequence[Concept]) -> str:
    return ", ".join(concept.worded for concept in printed(concepts))


def has_no_good_word(comparison: ComparisonRecord) -> bool:
    firsts = [concept for found in comparison.sets for concept in found.distinct[:1]]
    is_calibrated = comparison.settings.get("calibrated", False)  # or else every label is a guess, good or not
    are_guesses = all(finding.is_guess for finding in (*firsts, *comparison.changes))
    return comparison.verdict == "different" and is_calibrated and are_guesses


def without_good_words(comparison: ComparisonRecord) -> list[ImageSet]:
    """Return the sets that differ by something which no likely word names, so that their pictures must say it."""
    if comparison.verdict != "different":
        return []
    return [found for found in comparison.sets if has_no_good_word(comparison) or not printed(found.distinct[:1])]


def verdict_sentence(comparison: ComparisonRecord) -> str:
    if comparison.p_value is None:
        return "Too few images to test whether the sets differ: read the words as descriptions only."
    if has_no_good_word(comparison):
        return f"The sets differ ({p_text(comparison.p_value)}), but I have no good word for it."
    if comparison.verdict == "different":
        return f"The sets differ ({p_text(comparison.p_value)})."
    return f"No difference found ({p_text(comparison.p_value)}): any distinct words may be chance."


def others_of(name: str, comparison: ComparisonRecord) -> str:
    others = [found.name for found in comparison.sets if found.name != name]
    return others[0] if len(others) == 1 else "the others"


def _counts(idea: Idea, comparison: ComparisonRecord) -> tuple[list[int], list[int]]:
    """Return how many images of each set show it, and how many each set has."""
    sizes = [found.image_count for found in comparison.sets]
    return [round(share * size) for share, size in zip(idea.coverage, sizes, strict=True)], sizes


def _doubt(idea: Idea) -> str:
    return ", perhaps by chance" if isinstance(idea, Concept) and idea.part and idea.part.p_value > ALPHA else ""


def evidence_sentence(idea: Idea, home: int | None, comparison: ComparisonRecord) -> str:
    """`home` is the position of the set that a distinct concept is said of."""
    names = [found.name for found in comparison.sets]
    if not idea.is_counted:
        if home is None:
            return f"a fit for every set, but {_UNSURE}"
        return f"stronger in {names[home]} than in {others_of(names[home], comparison)}, but {_UNSURE}"
    counts, sizes = _counts(idea, comparison)
    if home is None and len(names) > 2:
        return f"in {sum(counts):,} of all {sum(sizes):,} photos"
    if home is None:
        return f"in {counts[0]:,} of {sizes[0]:,} photos of {names[0]} and {counts[1]:,} of {sizes[1]:,} of {names[1]}"
    rest = sum(counts) - counts[home]
    there = f"{rest:,} of {sum(sizes) - sizes[home]:,}" if rest else "none"
    here = f"{counts[home]:,} of {sizes[home]:,} photos of {names[home]}"
    return f"in {here} and {there} of {others_of(names[home], comparison)}{_doubt(idea)}"


def _evidence_cells(idea: Concept, home: int | None, comparison: ComparisonRecord) -> tuple[str, str]:
    """Return the same in few words: the photos that show it, in its own set and in the others."""
    if not idea.is_counted:
        return "not counted", ""
    counts, sizes = _counts(idea, comparison)
    if home is None:
        return f"{sum(counts):,} of {sum(sizes):,}", ""
    elsewhere = f"{sum(counts) - counts[home]:,} of {sum(sizes) - sizes[home]:,}{_doubt(idea)}"
    return f"{counts[home]:,} of {sizes[home]:,}", elsewhere


def _check_sentence(check: Check, comparison: ComparisonRecord) -> str:
    name, p_value = comparison.sets[check.strongest_in].name, check.adjusted_p_value or check.p_value
    test = "too few images to test" if p_value is None else p_text(p_value)
    scores_differ = p_value is not None and p_value <= ALPHA
    if check.seen is None:
        return f"{f'stronger in {name}' if scores_differ else 'no difference found'} ({test})"
    if check.seen <= LIKELY and not (check.is_counted and any(check.coverage)):
        higher = f"though its scores are higher in {name}" if scores_differ else "and does not set them apart"
        if not check.is_counted:
            return f"cannot tell. It may or may not be in the images, {higher}"
        return f"does not hold. It is not seen in the images, {higher}"
    seen = f"It is seen {evidence_sentence(check, check.strongest_in, comparison)}"
    if not check.is_counted:
        seen = f"It is seen in {name}, though {_UNSURE}"
    if not scores_differ and check.p_value is not None and check.p_value <= ALPHA:
        tried = f"but {len(comparison.checks)} words were checked, and each raises the bar for all ({test})"
        return f"does not hold. {seen}. Alone its difference would count ({p_text(check.p_value)}), {tried}"
    return f"holds. {seen} ({test})" if check.holds else f"does not hold. {seen}; that does not set {name} apart"


def changes_to_show(comparison: ComparisonRecord) -> list[Change]:
    """Not those that a set's first concept says already. A change of part of a set has the count that it may lack."""
    firsts = {concept.id: concept for found in comparison.sets for concept in found.distinct[:1]}
    guesses = {concept.id for found in comparison.sets for concept in found.distinct if concept.is_guess}

    def is_said(change: Change) -> bool:
        if change.concept in guesses and (change.confidence is None or change.confidence >= LIKELY):
            return False  # the change is sure, and its concept may not even be printed
        if change.confidence is not None and change.share > MAX_PARTIAL and change.concept:
            return True  # only a name for the whole set
        return change.concept in firsts and firsts[change.concept].is_counted

    return [change for change in comparison.changes if not is_said(change)]


def concepts_to_show(position: int, comparison: ComparisonRecord) -> list[Concept]:
    """Return a set's distinct concepts, less the runners-up that are shown as changes."""
    changes, ranked = changes_to_show(comparison), comparison.sets[position].distinct
    said = {name for change in changes for name in (change.concept, change.label)}
    return ranked[:1] + [concept for concept in printed(ranked[1:]) if said.isdisjoint((concept.id, concept.label))]


def strip(
    comparison: ComparisonRecord, found: ImageSet, positions: Sequence[int], caption: str, across: int
) -> Gallery:
    images = [found.images[position] for position in positions[:across]]
    shots = [Shot(i.path, i.sha256, comparison._name_of(i.path) if i.path else f"row {i.row}") for i in images]
    return Gallery(caption, [shots], across)


def _chart(finding: Idea | Change, comparison: ComparisonRecord) -> Chart | None:
    if not (axis := comparison.axis):
        return None
    names = [low if low == high else f"{low} to {high}" for low, high in axis.ranges]
    intervals = [Share(*pair).interval() for pair in zip(finding.along, axis.image_counts, strict=True)]
    caption = f"The share of the images, from low to high {axis.column}"
    return Chart.of(caption, np.arange(len(names), dtype=float), names, finding.along, intervals, axis.image_counts)


def card_of(finding: Concept | Change | Check, home: int | None, comparison: ComparisonRecord) -> Card:
    """`home` is the position of the set that the finding is said of. A shared concept has none."""
    sets = comparison.sets
    if isinstance(finding, Change):
        (found,) = (found for found in sets if found.name == finding.set)
        other = next(other for other in sets if other is not found)
        elsewhere = f"{finding.other_share:.0%} of {others_of(found.name, comparison)}"
        name = (
            f"{capitalised(group_label(len(finding.rows)))} makes up"
            if finding.is_unnamed
            else f"“{finding.worded}” is in"
        )
        return Card.of(
            finding,
            [_ORIGINS.get(finding.kind, _ORIGINS[PIXELS])] if finding.confidence is None else [],
            id=finding.id,
            title="No good word" if finding.is_unnamed else finding.worded,
            sentence=f"{name} {finding.share:.0%} of {found.name}, against {elsewhere}.",
            galleries=[
                strip(comparison, found, finding.examples, "The most typical of them", 6),
                strip(
                    comparison, other, at_most(6, list(range(len(other.images)))), f"Any of {other.name}, to compare", 6
                ),
            ],
            chart=_chart(finding, comparison),
            files=finding.files or [f"row {row}" for row in finding.rows],
        )

    coverage = finding.coverage if finding.is_counted else []
    galleries = [
        strip(comparison, found, finding.examples[n], f"Most in {found.name}", 3) for n, found in enumerate(sets)
    ]
    common: dict[str, Any] = {
        "id": finding.id,
        "title": finding.worded,
        "meters": [Meter(f"Seen in {sets[n].name}", share, f"set{n % 4}") for n, share in enumerate(coverage)],
        "files": finding.files if finding.is_counted else [],
        "chart": _chart(finding, comparison) if finding.is_counted else None,
    }
    if isinstance(finding, Check):  # whose sentence has the p-value that allows for the other checks
        return Card(
            sentence=f'Check "{finding.label}": {_check_sentence(finding, comparison)}.', galleries=galleries, **common
        )
    details = ["Only part of the set has it."] if finding.part else []
    if finding.stability is not None:
        details.append(f"The word comes back in {finding.stability:.0%} of searches on fewer images.")
    if home is not None:
        away = max(set(range(len(sets))) - {home}, key=lambda n: (coverage[n] if coverage else 0, -n))
        captions = {home: "The images that show it most", away: f"Those of {sets[away].name} that come nearest"}
        galleries = [strip(comparison, sets[n], finding.examples[n], caption, 6) for n, caption in captions.items()]
    sentence = f"“{finding.label}” is {evidence_sentence(finding, home, comparison)}."
    return Card.of(finding, details, sentence=sentence, galleries=galleries, **common)


def terminal(comparison: ComparisonRecord) -> Iterator[Card | RenderableType]:
    table = Table("", "Concept", "Confidence", "Photos", "In the others", box=box.SIMPLE_HEAD, pad_edge=False)
    lines, titles = headlines(comparison), ["Shared"]
    for found, line in zip(comparison.sets, lines[1:], strict=True):
        titles.append(f"{line.heading} {found.name} ({found.image_count})")
    for title, line in zip(titles, lines, strict=True):
        label = Text(printable(line.label), "italic" if line.is_doubtful else "bold")
        table.add_row(Text(printable(title)), label, line.confidence, *line.counts)
    yield table
    yield from (card_of(change, None, comparison) for change in changes_to_show(comparison))
    yield verdict_sentence(comparison)
    for found in without_good_words(comparison):
        if names := [shot.name for shot in strip(comparison, found, found.telling, "", 3).groups[0]]:
            yield f"Most distinctive in {found.name}: {', '.join(names)}."
    yield from (card_of(check, check.strongest_in, comparison) for check in comparison.checks)
    for place, line in zip(["shared", *(f"in {found.name}" for found in comparison.sets)], lines, strict=True):
        if line.also:
            yield Text(printable(f"Also {place}: {line.also}"), "dim")
