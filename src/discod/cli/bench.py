"""`discod bench`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show, show_json
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL, PezSettings

app = Typer(help="Measure accuracy and speed.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def pairs(
    file: Annotated[Path, Argument(help="A pairs.jsonl file.")],
    methods: Annotated[
        list[str] | None, Option("--method", help="search (the default), pez or pez_no_regulariser; may be repeated.")
    ] = None,
    every: Annotated[int, Option(min=1, help="Score only every Nth pair.")] = 1,
    null_trials: Annotated[int, Option(min=0, help="Also compare this many random splits of 20 photos.")] = 0,
    json: options.Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    steps: options.Steps = None,
    learning_rate: options.LearningRate = None,
    tokens: options.Tokens = None,
    regulariser: options.Regulariser = None,
    templates: options.Templates = None,
) -> None:
    """Score the found words on pairs of sets with known answers."""
    from discod.evaluation.pairs import null_splits, read_pairs, score_method
    from discod.report.benchmarks import pairs_table

    pez = options.pez_settings(steps, learning_rate, tokens, regulariser, templates) or PezSettings()
    variants: dict[str, dict[str, Any]] = {
        "search": {},
        "pez": {"method": "pez", "pez": pez},
        "pez_no_regulariser": {"method": "pez", "pez": replace(pez, regulariser=0.0)},
    }
    methods = methods or ["search"]
    if unknown := set(methods) - set(variants):
        raise DiscodError(f"Unknown method {min(unknown)!r}: use {', '.join(variants)}.")
    chosen = read_pairs(file)[::every]
    with progress_bars() as progress:
        compare = partial(
            discod.compare, encoder=encoder, seed=seed, device=device, precision=precision, progress=progress
        )
        scores = {name: score_method(chosen, partial(compare, **variants[name]), progress) for name in methods}
        figures: dict[str, Any] = {"encoder": encoder, "methods": scores}
        if null_trials:
            verdicts = [compare(*halves).verdict for halves in null_splits(chosen, null_trials, seed)]
            figures["null"] = {"trials": null_trials, "no_difference_found": verdicts.count("no_difference_found")}
    show_json(figures) if json else show(pairs_table(figures))


@app.command()
def speed(
    images: Annotated[
        str | None, Argument(help="A folder of at least 20 photos. Without it, pictures are drawn.")
    ] = None,
    json: options.Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure speed and memory, as ratios to baselines timed in the same run. Takes a few minutes."""
    from discod.evaluation.speed import measure_speed
    from discod.report.benchmarks import speed_table

    with progress_bars() as progress:
        figures = measure_speed(images, encoder, device, precision, progress)
    show_json(figures) if json else show(speed_table(figures))
