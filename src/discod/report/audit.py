"""An audit for the terminal and as a page."""

from collections.abc import Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from discod.records.audit import Audit, MethodScore, Prediction, Rate
from discod.report.page import render
from discod.report.text import p_text, printable

_VERDICTS = {
    "no_mistakes": "The classifier makes no mistakes on these images.",
    "too_few_mistakes": "The classifier makes too few mistakes on the validation images to look for a pattern.",
    "no_pattern": "No pattern was found in the mistakes, so there is nothing to mitigate.",
}
_SCORED_BY = {
    "given_groups": "Groups are the ones you labelled.",
    "found_groups": "Groups are the found ones, as none are labelled.",
    "classes": "Groups are the classes, as none are labelled or found.",
}
METHODS = {
    "zero_shot": "the zero-shot classifier as it is",
    "model": "your model as it is",
    "group_prompt": "prompts that are told the groups",
    "keywords": "prompts with given keywords",
    "discod_prompt": "prompts with the found words",
    "discod": "mitigated with the found groups",
    "probe": "a plain linear classifier",
    "discod_95": "discod, from the 95% subset",
    "probe_95": "probe, from the 95% subset",
}
_FAILING = 12
_GROUP_ROWS = 40


def headline(audit: Audit) -> str:
    if audit.verdict != "biased":
        return _VERDICTS[audit.verdict]
    before, after = next(iter(audit.methods.values())), audit.methods.get("discod")
    if after is None:
        return f"The worst group's accuracy is {before.worst:.0%}, against an average of {before.average:.0%}."
    return (
        f"Mitigation takes the worst group from {before.worst:.0%} to {after.worst:.0%}, "
        f"and the average from {before.average:.0%} to {after.average:.0%}."
    )


def rate_text(rate: Rate) -> str:
    return "no images" if rate.error_rate is None else f"{rate.error_rate:.0%} of {rate.images}"


def figure_text(score: MethodScore, name: str) -> str:
    low, high = score.intervals[name]
    return f"{getattr(score, name):.2f} ({low:.2f} to {high:.2f})"


def audit_table(audit: Audit) -> RenderableType:
    biases = Table("Class", "Bias", "Errors then", "Otherwise", "Also", box=box.SIMPLE_HEAD, pad_edge=False)
    for bias in audit.biases:
        name = bias.class_name if len(audit.classes) == 2 else f"{bias.class_name} (as {bias.taken_for})"
        rates = map(rate_text, (bias.with_it, bias.without_it))
        biases.add_row(_text(name), _text(bias.label, "bold"), *rates, _text(", ".join(bias.also), "dim"))
    methods = Table("Method", "Worst group", "Average", "Gap", box=box.SIMPLE_HEAD, pad_edge=False)
    for name, score in audit.methods.items():
        figures = figure_text(score, "worst"), figure_text(score, "average"), f"{score.gap:.2f}"
        methods.add_row(name, *figures, style="bold" if name == "discod" else "")
    lines = [headline(audit), f"Figures are from the test split. {_SCORED_BY[audit.scored_by]}", *audit.notes]
    return Group(*([biases] if audit.biases else []), methods, *map(_text, lines))


def predictions_table(predictions: Sequence[Prediction]) -> RenderableType:
    table = Table("Class", "Found group", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Image", overflow="fold")
    for answer in predictions:
        table.add_row(_text(answer.label or "unreadable"), _text(answer.found_group or ""), _text(answer.path or ""))
    return table


def audit_page(audit: Audit, thumbnails: bool) -> bytes:
    tested = [image for image in audit.images if image.split == "test"]
    # In the order of their hashes, the few that are shown are a fair sample.
    failing = [image for image in tested if (image.mended_prediction or image.prediction) != image.class_name]
    groups = next(iter(audit.methods.values())).groups
    return render(
        "audit.html",
        audit._in_memory,
        audit=audit,
        thumbnails=thumbnails,
        headline=headline(audit),
        scored_by=_SCORED_BY[audit.scored_by],
        descriptions=METHODS,
        tested=len(tested),
        failing=sorted(failing, key=lambda image: image.sha256)[:_FAILING],
        failures=len(failing),
        group_rows=sorted(sorted(range(len(groups)), key=lambda row: groups[row].accuracy)[:_GROUP_ROWS]),
        rate_text=rate_text,
        figure_text=figure_text,
        p_text=p_text,
    )


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
