"""An audit in cards and tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from discod.bias.scoring import MethodScore
from discod.results.audit import sentences
from discod.results.audit.record import AuditedImage, AuditRecord, Prediction, Rate
from discod.results.cards import Card, Gallery, Meter
from discod.results.text import printable
from discod.settings import LIKELY

_SCORED_BY = {
    "given_groups": "Groups are the ones you labelled.",
    "found_groups": "Groups are the found ones, as none are labelled.",
    "classes": "Groups are the classes, as none are labelled or found.",
}
METHODS = {
    "zero_shot": "The zero-shot classifier as it is.",
    "model": "Your model as it is.",
    "group_prompt": "Zero-shot, with prompts that are told the known groups.",
    "keywords": "Zero-shot, with given keywords in the prompts, as in B2T.",
    "discod_prompt": "Zero-shot, with the found words in the prompts.",
    "discod": "Our fix: the simplest of the best that do no harm on validation images, or else the original.",
    "ensemble": "What the encoder knows of the classes, corrected by the labels, with each group's lean removed.",
    "balanced_probe": "A linear classifier for which each class weighs the same in each found group.",
    "probe": "A plain linear classifier on the same embeddings, with a tuned penalty and class weights.",
    "discod_95": "The whole audit again, on a part of validation where class and group agree 95% of the time.",
    "probe_95": "The plain linear classifier, fitted on that same skewed part.",
    "paper": "The paper's method: zero-shot, with the tokens that PEZ finds in the mistakes in the prompts.",
}
_FAILING, _OF_A_CAUSE, _SUSPECTS, _GROUP_ROWS = 12, 7, 48, 40
_MATRIX_CLASSES, _MATRIX_OTHERS = 12, 4


def rate_text(rate: Rate) -> str:
    if rate.error_rate is None:
        return "no images"
    return "{} of {} ({:.0%} to {:.0%})".format(rate.errors, rate.images, *rate.interval)


def figure_text(score: MethodScore, name: str) -> str:
    low, high = score.intervals[name]
    return f"{getattr(score, name):.2f} ({low:.2f} to {high:.2f})"


def cards(audit: AuditRecord) -> list[Card]:
    """Return a card for each bias."""

    def strip(positions: list[int], caption: str) -> Gallery:
        return Gallery(caption, [[audit._shot(audit.images[position].path) for position in positions]], 6)

    return [
        Card.of(
            bias,
            [
                *(["It was counted on images that it was not found on."] if bias.is_held_out else []),
                "The ranges are 95% intervals.",
            ],
            id=f"bias-{number}",
            title="No good word" if bias.is_unnamed else bias.worded,
            sentence=sentences.finding(bias, audit),
            meters=[
                Meter(name, rate.error_rate or 0, f"set{number % 4}", rate_text(rate))
                for name, rate in (("Wrong with it", bias.with_it), ("Wrong without", bias.without_it))
            ],
            galleries=[
                strip(bias.examples, "Wrong, and it fits best"),
                strip(bias.counterexamples, "Right, and it fits least"),
            ],
        )
        for number, bias in enumerate(audit.biases)
    ]


def terminal(audit: AuditRecord, folder: Path | None) -> Iterator[Card | RenderableType]:
    """The first bias has a card, so the opening does not repeat its sentence."""
    shown = cards(audit)
    yield from shown
    for paragraph in sentences.opening(audit):
        for card in shown:
            paragraph = paragraph.removeprefix(card.sentence).strip()
        yield from filter(None, [paragraph])
    if audit.is_of_detector:
        return
    yield " ".join(filter(None, sentences.next_steps(audit, folder)))
    methods = Table("Method", "Worst group", "Average", "Gap", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, score in audit.methods.items():
        figures = figure_text(score, "worst"), figure_text(score, "average"), f"{score.gap:.2f}"
        methods.add_row(name, *figures, style="bold" if name == "discod" else "")
    yield methods
    yield from filter(None, [sentences.causes(audit)])
    yield f"The table's figures are from the test split. {_SCORED_BY[audit.scored_by]}"


def predictions_table(predictions: Sequence[Prediction]) -> RenderableType:
    table = Table("Class", "Found group", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Image", overflow="fold")
    for answer in predictions:
        table.add_row(_text(answer.label or "unreadable"), _text(answer.found_group or ""), _text(answer.path or ""))
    return table


def page(audit: AuditRecord, folder: Path | None) -> dict[str, Any]:
    """Return the variables of the report's template."""

    def gallery(images: Sequence[AuditedImage], is_after_fix: bool = False) -> Gallery:
        answers = ((image, (is_after_fix and image.mended_prediction) or image.prediction) for image in images)
        return Gallery("", [[audit._shot(image.path, f"{image.class_name} as {answer}")] for image, answer in answers])

    def caption(label: str, suggested: str, confidence: float) -> str:
        return (
            f"Labelled {label}, looks like {suggested} ({'a guess, ' if confidence < LIKELY else ''}{confidence:.0%})"
        )

    tested = [image for image in audit.images if image.split == "test"]
    missed = [image for image in tested if (image.mended_prediction or image.prediction) != image.class_name]
    failing = [image for image in missed if image.cause != "wrong_label"]
    groups = next(iter(audit.methods.values())).groups
    suspects = [
        [audit._shot(one.path, caption(one.label, one.suggested, one.confidence))] for one in audit.suspects[:_SUSPECTS]
    ]
    return {
        "audit": audit,
        "cards": cards(audit),
        "sentences": sentences,
        "next_steps": sentences.next_steps(audit, folder),
        "suspects": Gallery("", suspects),
        "scored_by": _SCORED_BY[audit.scored_by],
        "descriptions": METHODS,
        "tested": len(tested),
        "matrix": _confusion_matrix(tested),
        "by_cause": {
            cause: gallery(_fair_sample([image for image in audit.images if image.cause == cause])[:_OF_A_CAUSE])
            for cause in sentences.CAUSES
        },
        "failing": gallery(_fair_sample(failing), is_after_fix=True),
        "failures": len(failing),
        "group_rows": sorted(sorted(range(len(groups)), key=lambda row: groups[row].accuracy)[:_GROUP_ROWS]),
        "figure_text": figure_text,
    }


def _fair_sample(images: Sequence[AuditedImage]) -> list[AuditedImage]:
    return sorted(images, key=lambda image: image.sha256)[:_FAILING]


def _confusion_matrix(images: Sequence[AuditedImage]) -> tuple[list[str], dict[str, list[int]]]:
    """The answers, and each class's counts. Of many classes, those with most mistakes; other answers share a column."""
    counts = Counter((image.class_name, str(image.prediction)) for image in images)
    wrong = Counter(image.class_name for image in images if image.prediction != image.class_name)
    classes = sorted(sorted({name for name, _ in counts}, key=lambda name: (-wrong[name], name))[:_MATRIX_CLASSES])
    others = Counter(str(i.prediction) for i in images if i.class_name in classes and i.prediction not in classes)
    answers = classes + [answer for answer, _ in others.most_common(_MATRIX_OTHERS)]
    rows = {name: [counts[name, answer] for answer in answers] for name in classes}
    if len(others) > _MATRIX_OTHERS:
        sizes = Counter(image.class_name for image in images)
        return [*answers, "all others"], {name: [*row, sizes[name] - sum(row)] for name, row in rows.items()}
    return answers, rows


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
