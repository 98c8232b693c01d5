"""`discod audit` and `discod classify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show, show_json, tell
from discod.files import require_free, write_atomically, writing_to
from discod.settings import DEFAULT_MODEL, MIN_SCORE


def audit(
    data: Annotated[str, Argument(help="A table, a folder for each class, or the folder of Waterbirds or CelebA.")],
    classes: options.Classes = None,
    output: options.Output = None,
    json: options.Json = False,
    path_column: options.PathColumn = None,
    where: options.Where = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    group_column: Annotated[str | None, Option(metavar="COLUMN", help="Known groups, only to score by.")] = None,
    prediction_column: Annotated[str | None, Option(metavar="COLUMN", help="Your model's predicted class.")] = None,
    score_columns: Annotated[
        list[str] | None,
        Option("--score-column", metavar="COLUMN", help="Your model's score: for each class, or the second of two."),
    ] = None,
    unit: Annotated[str | None, Option(metavar="COLUMN", help="Keep related images on one side of splits.")] = None,
    image_folder: options.ImageFolder = None,
    detections: Annotated[
        Path | None, Option(metavar="FILE", help="A detector's COCO results; DATA is then the true boxes.")
    ] = None,
    min_score: Annotated[float, Option(help="The score from which a detection counts.")] = MIN_SCORE,
    skip_train: Annotated[bool, Option("--skip-train", help="Do not embed the training split.")] = False,
    crop: Annotated[bool, Option(help="For a bias in the background, embed the images again, cropped.")] = True,
    preset: options.Preset = "default",
    group_names: Annotated[
        list[str] | None, Option("--group-name", metavar="[VALUE=]NAME", help="A known group; may be repeated.")
    ] = None,
    keywords: Annotated[
        list[str] | None, Option("--keyword", metavar="WORD", help="For the keywords baseline; may be repeated.")
    ] = None,
    words: options.Words = None,
    only_words: options.OnlyWords = False,
    overwrite: options.Overwrite = False,
    thumbnails: options.Thumbnails = True,
    encoder: options.Encoder = DEFAULT_MODEL,
    classifier: Annotated[
        str | None, Option(metavar="MODEL", help="The zero-shot model to audit, if not the encoder.")
    ] = None,
    method: options.Method = "search",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    steps: options.Steps = None,
    learning_rate: options.LearningRate = None,
    tokens: options.Tokens = None,
    regulariser: options.Regulariser = None,
    templates: options.Templates = None,
) -> None:
    """Find the wrong labels and the biases behind a classifier's mistakes, and the best fix."""
    from discod.report.audit import audit_table
    from discod.store.audits import AUDIT_FILES, REPORT, to_json

    if output:
        output = output.expanduser()
        require_free(output, AUDIT_FILES, overwrite)
    with progress_bars() as progress:
        result = discod.audit(
            data,
            classes=classes or (),
            path_column=path_column,
            where=where or (),
            label_column=label_column,
            split_column=split_column,
            group_column=group_column,
            prediction_column=prediction_column,
            score_columns=score_columns or (),
            unit=unit,
            image_folder=image_folder,
            detections=detections,
            min_score=min_score,
            skip_train=skip_train,
            crop=crop,
            preset=preset,
            group_names=group_names or (),
            keywords=keywords or (),
            words=words,
            only_words=only_words,
            encoder=encoder,
            classifier=classifier,
            method=method,
            pez=options.pez_settings(steps, learning_rate, tokens, regulariser, templates, preset=preset),
            seed=seed,
            device=device,
            precision=precision,
            progress=progress,
        )
    if output:
        result.save(output, overwrite=overwrite, thumbnails=thumbnails)
    show_json(to_json(result, output or Path())) if json else show(audit_table(result, str(output) if output else None))
    if output and (output / REPORT).exists():
        tell(f"Report: {output / REPORT}")


def classify(
    audit_folder: Annotated[Path, Argument(metavar="AUDIT", help="An audit's folder, or its classifier.safetensors.")],
    images: Annotated[list[str], Argument(help="Folders, image files, globs in quotes, or one table.")],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the answers as CSV.")] = None,
    json: options.Json = False,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output file.")] = False,
    encoder: Annotated[str | None, Option(metavar="MODEL", help="Where the audit's encoder is, if it moved.")] = None,
    classifier: Annotated[str | None, Option(metavar="MODEL", help="The same for its zero-shot model.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Classify new images with the classifier that an audit saved."""
    from discod.report.audit import predictions_table
    from discod.report.spreadsheet import spreadsheet

    if output:
        output = output.expanduser()
        require_free(output.parent, [output.name], overwrite)
    with progress_bars() as progress:
        predictions = discod.classify(
            audit_folder,
            images[0] if len(images) == 1 else images,
            path_column=path_column,
            image_folder=image_folder,
            encoder=encoder,
            classifier=classifier,
            device=device,
            precision=precision,
            progress=progress,
        )
    rows = [asdict(prediction) for prediction in predictions]
    if output:
        with writing_to(output):
            write_atomically(output, spreadsheet(rows, ("path", "label", "found_group")))
        tell(f"Answers: {output}")
    if json:
        show_json({"format": 1, "kind": "predictions", "predictions": rows})
    elif not output:
        show(predictions_table(predictions))
