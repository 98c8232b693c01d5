"""A comparison for the terminal and as a page."""

from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from discod.records.comparison import Check, Comparison, Concept, Part
from discod.records.diffusion import Record
from discod.report.diffusion import sheets
from discod.report.page import render
from discod.report.text import p_text, printable
from discod.stats.permutation import LEVEL


def verdict_sentence(comparison: Comparison) -> str:
    if comparison.p_value is None:
        return "Too few images to test whether the sets differ: read the words as descriptions only."
    if comparison.verdict == "different":
        return f"The sets differ ({p_text(comparison.p_value)})."
    return f"No difference found ({p_text(comparison.p_value)}): the distinct words may be chance."


def check_sentence(check: Check, comparison: Comparison) -> str:
    figures = f"separation {check.separation:.2f}"
    name = comparison.sets[check.strongest_in].name
    if check.p_value is None:
        return f"leans to {name} ({figures}; too few images to test)"
    finding = f"stronger in {name}" if check.p_value <= LEVEL else "no difference found"
    return f"{finding} ({figures}, {p_text(check.p_value)})"


def part_sentence(part: Part, comparison: Comparison) -> str:
    doubt = "" if part.p_value <= LEVEL and comparison.verdict == "different" else ", which may be chance"
    return f"{len(part.rows):,} images{doubt}"


def _part_lines(comparison: Comparison) -> Iterator[str]:
    for found in comparison.sets:
        parts = [concept.part for concept in found.distinct if concept.part]
        for part in {tuple(part.rows): part for part in parts}.values():
            names = " or ".join(f'"{concept.label}"' for concept in found.distinct if concept.part == part)
            yield f"Part of {found.name} stands apart as {names}: {part_sentence(part, comparison)}."


def comparison_table(comparison: Comparison) -> RenderableType:
    table = Table("", "Concept", "Evidence", "Also", box=box.SIMPLE_HEAD, pad_edge=False)

    def add_row(title: str, ranked: list[Concept], evidence: str) -> None:
        first, *others = [printable(concept.label) for concept in ranked] or ["-"]
        table.add_row(Text(printable(title)), Text(first, "bold"), Text(evidence), Text(", ".join(others), "dim"))

    if comparison.shared_is_notable:
        add_row(
            "Shared", comparison.shared, "in " + " and ".join(f"{share:.0%}" for share in comparison.shared[0].coverage)
        )
    else:
        nearest = ", ".join(concept.label for concept in comparison.shared[:3])
        table.add_row("Shared", Text("nothing notable", "italic"), "", Text(printable(nearest), "dim"))
    for found in comparison.sets:
        separation = found.distinct[0].separation if found.distinct else None
        evidence = "" if separation is None else f"separation {separation:.2f}"
        if found.distinct and (part := found.distinct[0].part):
            evidence = f"in {part.share:.0%} of it"
        add_row(f"Only {found.name} ({found.image_count})", found.distinct, evidence)
    lines = [
        verdict_sentence(comparison),
        *_part_lines(comparison),
        *(f'Check "{check.label}": {check_sentence(check, comparison)}.' for check in comparison.checks),
        *comparison.notes,
    ]
    return Group(table, *(Text(printable(line)) for line in lines))


def comparison_page(comparison: Comparison, records: dict[Path, Record], thumbnails: bool) -> bytes:
    return render(
        "comparison.html",
        result=comparison,
        thumbnails=thumbnails,
        sheets=sheets(comparison, records, thumbnails),
        verdict=verdict_sentence(comparison),
        check_sentence=check_sentence,
        part_sentence=part_sentence,
    )
