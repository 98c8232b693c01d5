"""`discod bench`."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import discod
from discod import options
from discod.cli.console import progress_bars, show, show_json
from discod.cli.output import Json
from discod.errors import DiscodError
from discod.files import require_writable
from discod.settings import (
    DEFAULT_DIFFUSION,
    DEFAULT_MODEL,
    PAPER_DIFFUSION,
    PAPER_PEZ,
    PRESETS,
    DiffusionJob,
    EncoderOptions,
    PezSettings,
    check_seed,
)

if TYPE_CHECKING:
    from discod.diffusion.model import DiffusionModel

DEFAULT_JUDGE = "google/siglip2-base-patch16-224"
_SHAPES, _FAMILIES = "models/shapes", "models/families"


def bench() -> None:
    """Measure accuracy and speed."""


def pairs(
    files: Annotated[list[Path], Argument(metavar="FILE ...", help="pairs.jsonl files.")],
    methods: Annotated[
        list[str] | None, Option("--method", help="search (the default), pez or pez_no_regulariser; may be repeated.")
    ] = None,
    every: Annotated[int, Option(min=1, help="Score only every Nth pair.")] = 1,
    null_trials: Annotated[int, Option(min=0, help="Also compare this many random splits of 20 photos.")] = 0,
    checks: Annotated[bool, Option("--checks", help="Also check true and absent ideas on each pair.")] = False,
    counts: Annotated[
        bool, Option("--counts", help="Also score the lists of files, on mixtures of each pair.")
    ] = False,
    rule: Annotated[
        str | None,
        Option(metavar="strict|everyday|whole", help="When a label is right.  [default: everyday if a list is empty]"),
    ] = None,
    describe: options.Describe = None,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    pez: PezSettings | None = None,
) -> None:
    """Score the found words on pairs of sets with known answers."""
    from discod.evaluation.answers import read_pairs
    from discod.evaluation.counts import score_counts
    from discod.evaluation.pairs import null_splits, score_checks, score_method
    from discod.evaluation.tables import pairs_table

    pez = pez or PezSettings()
    variants: dict[str, dict[str, Any]] = {
        "search": {"describe": describe},
        "pez": {"method": "pez", "pez": pez},
        "pez_no_regulariser": {"method": "pez", "pez": replace(pez, regulariser=0.0)},
    }
    methods = methods or ["search"]
    if unknown := set(methods) - set(variants):
        raise DiscodError(f"Unknown method {min(unknown)!r}: use {', '.join(variants)}.")
    chosen = [pair for file in files for pair in read_pairs(file, rule)[::every]]
    with progress_bars() as progress:
        compare = partial(
            discod.compare, encoder=encoder, seed=seed, device=device, precision=precision, progress=progress
        )
        scores = {name: score_method(chosen, partial(compare, **variants[name]), progress) for name in methods}
        figures: dict[str, Any] = {"encoder": encoder, "methods": scores}
        if checks:
            figures["checks"] = score_checks(chosen, compare, seed, progress)
        if counts:
            figures["counts"] = score_counts(chosen, compare, seed, progress)
        if null_trials:
            verdicts = [compare(*halves).verdict for halves in null_splits(chosen, null_trials, seed)]
            figures["null"] = {"trials": null_trials, "no_difference_found": verdicts.count("no_difference_found")}
    show_json(figures) if json else show(pairs_table(figures))


def changes(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER ...", help="Each holds a folder of photos for each class.")
    ],
    trials: Annotated[int, Option(min=0, help="Pairs of mixtures with planted changes.")] = 30,
    null_trials: Annotated[int, Option(min=0, help="Random splits.")] = 100,
    clip_trials: Annotated[int, Option(min=0, help="Random splits of twelve clips.")] = 100,
    held_out: Annotated[bool, Option("--held-out", help="Plant the faults that the search was not tuned on.")] = False,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="Lines of CLASS: WORD, WORD that name it rightly.")
    ] = None,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Score the list of changes on mixtures of photos with planted changes."""
    from discod.evaluation.changes import read_classes, score_changes
    from discod.evaluation.effects import HELD_OUT_EFFECTS, TUNING_EFFECTS
    from discod.evaluation.tables import changes_table
    from discod.vocabulary.word_lists import users_words

    classes, effects = read_classes(folders), HELD_OUT_EFFECTS if held_out else TUNING_EFFECTS
    counts = {"trials": trials, "null": null_trials, "clips": clip_trials}
    with progress_bars() as progress:
        compare = partial(discod.compare, encoder=encoder, seed=seed, device=device, precision=precision)
        figures = score_changes(classes, effects, users_words(names), compare, counts, seed, progress)
    show_json(figures) if json else show(changes_table(figures))


def speed(
    images: Annotated[
        str | None, Argument(help="A folder of at least 20 photos. Without it, pictures are drawn.")
    ] = None,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure speed and memory, as ratios to baselines timed in the same run. Takes a few minutes."""
    from discod.evaluation.speed import measure_speed
    from discod.evaluation.tables import speed_table

    with progress_bars() as progress:
        figures = measure_speed(images, str(encoder), device, precision, progress)
    show_json(figures) if json else show(speed_table(figures))


def synthetic(
    diffusion: options.Diffusion = DEFAULT_DIFFUSION,
    base: options.Base = None,
    pairs: Annotated[int, Option(min=1, max=120, help="Pairs of sets to draw.")] = 30,
    methods: Annotated[
        list[str] | None,
        Option(
            "--method",
            help="discod, no_stage2, no_anchors, paper, no_regulariser, ti, ucd or ti_from_words; may be repeated."
            "  [default: all]",
        ),
    ] = None,
    pez_pairs: Annotated[int | None, Option(min=0, help="Pairs for paper and no_regulariser.  [default: all]")] = None,
    pez_steps: Annotated[int, Option(help="PEZ's steps.")] = PezSettings.steps,
    wordless: Annotated[
        bool, Option("--wordless", help="Use colours, shapes and textures that the model of shapes has no word for.")
    ] = False,
    judge: Annotated[str, Option(metavar="MODEL", help="A second encoder, for CLIPScore.")] = DEFAULT_JUDGE,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
) -> None:
    """Run the paper's benchmark: on its objects, or on shapes if the model draws under 256 pixels."""
    from discod.diffusion.model import open_model
    from discod.diffusion.pipeline_files import find_pipeline
    from discod.encoders.pretrained import open_encoder
    from discod.evaluation import worlds
    from discod.evaluation.synthetic import (
        BASELINE_RATES,
        METHODS,
        WORDLESS_RATES,
        Bench,
        run_benchmark,
        without_synonyms,
    )
    from discod.evaluation.tables import synthetic_table
    from discod.evaluation.wordless import wordless_pairs, wordless_world

    check_seed(seed)
    pez = replace(PAPER_PEZ, steps=pez_steps)
    if unknown := set(methods or ()) - set(METHODS):
        raise DiscodError(f"Unknown method {min(unknown)!r}: use {', '.join(METHODS)}.")
    _require_two_models(judge, encoder)
    job = DiffusionJob(device, precision, trains=True)
    model = open_model(find_pipeline(diffusion or DEFAULT_DIFFUSION, base, job), device, precision)
    judge_model = open_encoder(judge, device)
    if wordless and model.side >= worlds.FULL_SIZE:
        raise DiscodError("--wordless is for a model of shapes, such as models/families.")
    world = worlds.shapes_world() if model.side < worlds.FULL_SIZE else worlds.paper_world(judge_model)
    chosen = wordless_pairs(pairs, seed) if wordless else worlds.choose_pairs(world, pairs, seed)
    world, pez_pairs = wordless_world() if wordless else world, pairs if pez_pairs is None else pez_pairs
    with progress_bars() as progress, without_synonyms(model) if model.side < worlds.FULL_SIZE else nullcontext():
        compare = partial(discod.compare, encoder=encoder, seed=seed, device=device, progress=progress)
        bench = Bench(
            model, world, judge_model, compare, pez, PRESETS["default"], WORDLESS_RATES if wordless else BASELINE_RATES
        )
        figures = run_benchmark(bench, chosen, methods or METHODS, pez_pairs, seed, progress)
    figures |= {"diffusion": diffusion, "encoder": encoder, "judge": judge, "pez_steps": pez_steps}
    show_json(figures) if json else show(synthetic_table(figures))


def paper(
    claims: Annotated[
        list[str] | None,
        Option(
            "--claim",
            help="stage1, regulariser, stage2, baselines, editing, personalizing or bias; may be repeated."
            "  [default: all]",
        ),
    ] = None,
    diffusion: Annotated[
        str | None, Option(metavar="MODEL", help="[default: the small models in a clone, or else the paper's model]")
    ] = None,
    base: options.Base = None,
    photos: Annotated[Path, Option(metavar="FILE", help="A pairs.jsonl, for stage 1.")] = Path(
        "../shared/pairs/pairs.jsonl"
    ),
    celeba: Annotated[
        Path | None, Option(metavar="FOLDER", help="CelebA, or a part of it, for the claim on bias.")
    ] = None,
    pairs: Annotated[int, Option(min=1, max=120, help="Pairs of sets for each claim.")] = 15,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Finished pieces are kept here, and are not run again.")
    ] = Path("bench-paper"),
    judge: Annotated[
        str, Option(metavar="MODEL", help="A second encoder, which reads a full model's pictures.")
    ] = DEFAULT_JUDGE,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Test each of the paper's claims. It takes about two hours on a CPU, and resumes where it stopped."""
    from discod.evaluation.claims import CLAIMS, Experiments, rows_of
    from discod.evaluation.journal import Journal
    from discod.evaluation.tables import claims_table

    check_seed(seed)
    require_writable(output)
    if unknown := set(claims or ()) - set(CLAIMS):
        raise DiscodError(f"Unknown claim {min(unknown)!r}: use {', '.join(CLAIMS)}.")
    _require_two_models(judge, encoder)
    rows = []
    with progress_bars() as progress:
        for name in claims or CLAIMS:
            small = _FAMILIES if name == "stage2" else _SHAPES  # which draws its six shapes more surely
            model = diffusion or (small if Path(small).is_dir() else PAPER_DIFFUSION)
            rows += rows_of(
                name,
                Experiments(
                    model, base, encoder, judge, device, photos, celeba, pairs, seed, Journal(output), progress
                ),
            )
    figures = {"claims": list(map(asdict, rows))}
    show_json(figures) if json else show(claims_table(figures))


def _require_two_models(judge: str, encoder: options.Location) -> None:
    if judge == str(encoder):
        raise DiscodError("The judge must be another model than the one that discovers.")


ShapesModel = Annotated[str, Option(metavar="MODEL", help="A model of shapes, such as the repository's models/shapes.")]


def edit(
    diffusion: ShapesModel,
    edits: Annotated[int, Option(min=1, max=3000, help="Pictures to edit.")] = 60,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Score edits that give a shape a found colour and must keep its outline and place."""
    check_seed(seed)
    model = _shapes_model(diffusion, device)

    from discod.evaluation.applications import bench_edit
    from discod.evaluation.tables import application_table

    with progress_bars() as progress:
        compare = partial(discod.compare, encoder=encoder, seed=seed, device=device)
        figures = bench_edit(model, compare, edits, seed, progress)
    show_json(figures) if json else show(application_table(figures))


def personalize(
    diffusion: ShapesModel,
    seeds: Annotated[int, Option(min=1, max=100, help="Subjects to learn, one for each seed.")] = 4,
    pez_steps: Annotated[int, Option(min=0, help="For the paper's captions; 0 leaves them out.")] = 100,
    steps: Annotated[int | None, Option(help="Training steps.")] = None,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Score LoRAs of a subject that was seen on one background and is asked for on others."""
    check_seed(seed)
    model = _shapes_model(diffusion, device)

    from discod.evaluation.applications import SMALL_MODEL_LORA, bench_personalize, papers_captioner
    from discod.evaluation.tables import application_table

    settings = SMALL_MODEL_LORA if steps is None else replace(SMALL_MODEL_LORA, steps=steps)
    with progress_bars() as progress:
        train = partial(discod.personalize, diffusion=diffusion, settings=settings, encoder=encoder, device=device)
        models = EncoderOptions(encoder, device)
        by_pez = papers_captioner(models, replace(PAPER_PEZ, steps=pez_steps)) if pez_steps else None
        figures = bench_personalize(model, train, by_pez, range(seed, seed + seeds), progress)
    show_json(figures) if json else show(application_table(figures))


def _shapes_model(name: str, device: str) -> "DiffusionModel":
    from discod.diffusion.model import open_model
    from discod.diffusion.pipeline_files import find_pipeline
    from discod.evaluation.worlds import FULL_SIZE

    model = open_model(find_pipeline(name), device)
    if model.side >= FULL_SIZE:
        raise DiscodError(f"This benchmark judges flat shapes, and {name} is a full model: use models/shapes.")
    return model


BENCHMARKS: list[Callable[..., None]] = [pairs, changes, speed, synthetic, paper, edit, personalize]
