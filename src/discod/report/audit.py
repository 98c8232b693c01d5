"""An audit for the terminal and as a page."""

from collections import Counter
from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from discod.records.audit import Audit, AuditedImage, MethodScore, Prediction, Rate
from discod.records.comparison import LIKELY
from discod.report import audit_sentences as sentences
from discod.report.comparison import is_guess
from discod.report.page import render
from discod.report.text import p_text, printable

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
    "discod": "The classifier that is handed over: the best of the next three that does no harm, or else the original.",
    "ensemble": "What the encoder knows of the classes, corrected by the labels, with each group's lean removed.",
    "balanced_probe": "A linear classifier for which each class weighs the same in each found group.",
    "probe": "A plain linear classifier on the same embeddings, with a tuned penalty and class weights.",
    "discod_95": "The whole audit again, on a part of validation where class and group agree 95% of the time.",
    "probe_95": "The plain linear classifier, fitted on that same skewed part.",
    "paper": "The paper's method: zero-shot, with the tokens that PEZ finds in the mistakes in the prompts.",
}
_FAILING, _SUSPECTS, _GROUP_ROWS = 12, 48, 40
_MATRIX_CLASSES, _MATRIX_OTHERS = 12, 4


def rate_text(rate: Rate) -> str:
    if rate.error_rate is None:
        return "no images"
    span = " ({:.0%} to {:.0%})".format(*rate.interval) if rate.interval else ""
    return f"{round(rate.error_rate * rate.images)} of {rate.images}{span}"


def figure_text(score: MethodScore, name: str) -> str:
    low, high = score.intervals[name]
    return f"{getattr(score, name):.2f} ({low:.2f} to {high:.2f})"


def audit_table(audit: Audit, folder: str | None) -> RenderableType:
    biases = Table("Class", "Bias", "Confidence", "Errors then", "Otherwise", box=box.SIMPLE_HEAD, pad_edge=False)
    for bias in audit.biases:
        name = bias.class_name if len(audit.classes) == 2 else f"{bias.class_name} (as {bias.taken_for})"
        label = Text.assemble(_text(bias.label, "bold"), _text("".join(f", {word}" for word in bias.also[:2]), "dim"))
        confidence = f"{bias.confidence or 0:.2f}" + " (a guess)" * is_guess(bias)
        biases.add_row(_text(name), label, confidence, *map(rate_text, (bias.with_it, bias.without_it)))
    methods = Table("Method", "Worst group", "Average", "Gap", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, score in audit.methods.items():
        figures = figure_text(score, "worst"), figure_text(score, "average"), f"{score.gap:.2f}"
        methods.add_row(name, *figures, style="bold" if name == "discod" else "")
    if audit.is_of_detector:
        later = [sentences.finding(bias, audit) for bias in audit.biases]
        return Group(*map(_text, dict.fromkeys([*sentences.opening(audit), *later, *audit.notes])))
    opening = [*sentences.opening(audit), " ".join(filter(None, sentences.next_steps(audit, folder)))]
    lines = [
        sentences.causes(audit),
        f"The tables' figures are from the test split. {_SCORED_BY[audit.scored_by]}",
        *audit.notes,
    ]
    tables = [biases] * bool(audit.biases) + [methods]
    return Group(*map(_text, filter(None, opening)), *tables, *map(_text, filter(None, lines)))


def predictions_table(predictions: Sequence[Prediction]) -> RenderableType:
    table = Table("Class", "Found group", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Image", overflow="fold")
    for answer in predictions:
        table.add_row(_text(answer.label or "unreadable"), _text(answer.found_group or ""), _text(answer.path or ""))
    return table


def audit_page(audit: Audit, thumbnails: bool, folder: str | None = None) -> bytes:
    tested = [image for image in audit.images if image.split == "test"]
    missed = [image for image in tested if (image.mended_prediction or image.prediction) != image.class_name]
    failing = [image for image in missed if image.cause != "wrong_label"]
    groups = next(iter(audit.methods.values())).groups
    return render(
        "audit.html",
        audit._in_memory,
        audit=audit,
        thumbnails=thumbnails,
        sentences=sentences,
        next_steps=sentences.next_steps(audit, folder),
        suspects=audit.suspects[:_SUSPECTS],
        likely=LIKELY,
        scored_by=_SCORED_BY[audit.scored_by],
        descriptions=METHODS,
        tested=len(tested),
        matrix=_confusion_matrix(tested),
        by_cause={cause: _fair_sample([i for i in audit.images if i.cause == cause]) for cause in sentences.CAUSES},
        failing=_fair_sample(failing),
        failures=len(failing),
        group_rows=sorted(sorted(range(len(groups)), key=lambda row: groups[row].accuracy)[:_GROUP_ROWS]),
        rate_text=rate_text,
        figure_text=figure_text,
        p_text=p_text,
    )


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
