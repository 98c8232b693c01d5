"""Benchmark figures as terminal tables."""

from typing import Any

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from discod.results.text import printable


def pairs_table(figures: dict[str, Any]) -> RenderableType:
    table = Table("Method", "Top-1", "Top-3", "All three", "Shared", "Distinct", "Different", box=box.SIMPLE_HEAD)
    bins = Table("Method", "Confidence", "First labels", "Mean confidence", "Right", box=box.SIMPLE_HEAD)
    lines = []
    for name, scores in figures["methods"].items():
        shares = (_share(scores[key]) for key in ("top1", "top3", "all_three", "shared_top1", "distinct_top1"))
        table.add_row(name, *shares, f"{scores['called_different']} of {scores['pairs']}")
        for source, part in scores["sources"].items() if len(scores["sources"]) > 1 else ():
            table.add_row(Text(f"  {printable(source)}"), _share(part["top1"]), _share(part["top3"]), style="dim")
        calibration = scores["calibration"]
        for entry in calibration["bins"]:
            span = f"{entry['from']} to {entry['to']}"
            bins.add_row(name, span, str(entry["count"]), _share(entry["confidence"]), _share(entry["right"]))
        confident, right = _share(calibration["confident"]), _share(calibration["right_when_confident"])
        lines.append(f"{name}: {confident} of first labels are no guess, and {right} of those are right.")
    if checks := figures.get("checks"):
        true, absent = _share(checks["true_hold"]), _share(checks["absent_hold"])
        lines.append(
            f"Checks hold for {true} of {checks['true']} true ideas and {absent} of {checks['absent']} absent."
        )
    if counts := figures.get("counts"):
        f1, error, true, absent = (_share(counts[key]) for key in ("f1", "error", "true_hold", "absent_hold"))
        lines.append(f"In {counts['mixtures']} mixtures, the files have an F1 of {f1}, and a count is off by {error}.")
        lines.append(f"There, checks hold for {true} of true ideas and {absent} of absent ones.")
    if null := figures.get("null"):
        lines.append(f"No difference found in {null['no_difference_found']} of {null['trials']} random splits.")
    return Group(table, bins, *map(Text, lines))


def changes_table(figures: dict[str, Any]) -> RenderableType:
    table = Table("Measure", "Result", box=box.SIMPLE_HEAD)
    table.add_row(f"Planted changes named, with their files (of {figures['planted']})", _share(figures["found"]))
    for kind, share in figures["kinds"].items():
        table.add_row(f"  {kind}", _share(share), style="dim")
    table.add_row("Changes that were not planted, in a run", f"{figures['unplanted_per_run']:.2f}")
    table.add_row("Random splits with an empty list", "{empty} of {trials}".format(**figures["null"]))
    table.add_row("Random splits of clips called different", "{different} of {trials}".format(**figures["clips"]))
    return table


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def synthetic_table(figures: dict[str, Any]) -> RenderableType:
    columns = ("Method", "Pairs", "Discovery", "Composition", "CLIPScore", "discod's lead in discovery")
    wordless = sorted({key for scores in figures["methods"].values() for key in scores if key.startswith("wordless")})
    table = Table(*columns, *(key.replace("_", " ").capitalize() for key in wordless), box=box.SIMPLE_HEAD)
    for name, scores in figures["methods"].items():
        lead = figures["discod_lead"].get(name)
        interval = "{lead:+.2f} ({low:+.2f} to {high:+.2f})".format(**lead["discovery"]) if lead else ""
        shares = (f"{scores[key]:.3f}" for key in ("discovery", "composition", "clip_score"))
        table.add_row(name, str(scores["pairs"]), *shares, interval, *(_share(scores.get(key)) for key in wordless))
    return table


def application_table(figures: dict[str, Any]) -> RenderableType:
    keys = [key for key, value in figures["methods"]["discod"].items() if isinstance(value, float)]
    table = Table("Method", *map(str.capitalize, keys), box=box.SIMPLE_HEAD)
    for name, scores in figures["methods"].items():
        table.add_row(name, *(f"{scores[key]:.3f}" for key in keys))
    qualities = ", ".join(f"{name} {value:.1f} dB" for name, value in figures.get("psnr", {}).items())
    return Group(table, Text(f"Inversion with no edit: {qualities}")) if qualities else table


def speed_table(figures: dict[str, Any]) -> RenderableType:
    table = Table("Measure", "discod", "Baseline", "Ratio", box=box.SIMPLE_HEAD)
    table.caption = Text(printable(f"{figures['encoder']} on {figures['device']} in {figures['precision']}"))
    rows = {
        "Images a second / float32 transformers": (
            "images_per_second",
            "float32_images_per_second",
            "embedding_speedup",
        ),
        "Seconds to search / 1,000 plain PEZ steps": ("search_seconds", "pez_1000_steps_seconds", "search_speedup"),
        "Seconds for PEZ / those steps": ("pez_seconds", "pez_1000_steps_seconds", "pez_speedup"),
        "Seconds for 10 + 10 / a bare script": ("command_seconds", "bare_script_seconds", "command_ratio"),
        "The same again, all cached / that script": (
            "cached_command_seconds",
            "bare_script_seconds",
            "cached_command_ratio",
        ),
    }
    for name, keys in rows.items():
        table.add_row(name, *(f"{figures[key]:.2f}" for key in keys))
    table.add_row("Speed of auto / of the fastest exact precision", "", "", f"{figures['auto_against_fastest']:.2f}")
    peak, growth = figures["peak_memory_gb"], figures["peak_memory_ratio_at_ten_times"]
    table.add_row("Peak GB for 100 + 100 / for 10 + 10", f"{peak * growth:.2f}", f"{peak:.2f}", f"{growth:.2f}")
    return table


def claims_table(figures: dict[str, Any]) -> RenderableType:
    table = Table("Claim", "The paper", "Ours (95% interval)", "Model and data", "Verdict", show_lines=True)
    for row in figures["claims"]:
        ours = row["measure"]
        if row["value"] is not None:
            ours += f": {row['value']:.2f} ({row['low']:.2f} to {row['high']:.2f})"
        cells = (row["claim"], row["paper"], ours, row["setting"])
        table.add_row(*(Text(printable(cell)) for cell in cells), Text(row["verdict"], "bold"))
    return table
