"""What an audit found, in plain sentences: the bias, what the fix gains and costs, and what to do next."""

import shlex
from collections import Counter

from discod.records.audit import Audit, Bias, Cause, Rate
from discod.records.comparison import LIKELY
from discod.report.comparison import is_guess

_NO_BIAS = {
    "no_mistakes": "The classifier makes no mistakes on these images.",
    "too_few_mistakes": "The classifier makes too few mistakes on the validation images to look for a bias.",
    "no_pattern": "No bias was found in the classifier's mistakes.",
}
CAUSES: dict[Cause, str] = {
    "wrong_label": "likely wrong labels",
    "overlap": "classes that overlap",
    "bias": "a bias",
    "unexplained": "no cause that was found",
}
_FIXES = {
    "ensemble": "discod's ensemble",
    "balanced_probe": "a linear classifier balanced on the found groups",
    "probe": "a plain linear classifier",
}
_WORTH_A_STEP = 5  # mistakes
_BEHIND = ("place", "background", "scene")


def opening(audit: Audit) -> list[str]:
    return [finding(audit.biases[0]) if audit.biases else _without_bias(audit), _fix(audit)]


def finding(bias: Bias) -> str:
    def count(rate: Rate) -> str:
        confused = round((rate.error_rate or 0) * rate.images) if rate.confused is None else rate.confused
        return f"{confused} of {rate.images}"

    sentence = (
        f"Photos of {bias.class_name} {_having(bias)} are called {bias.taken_for} in {count(bias.with_it)} cases, "
        f"against {count(bias.without_it)} elsewhere"
    )
    doubts = ["the word is a guess"] * is_guess(bias) + ["these counts do not confirm it"] * (not bias.is_confirmed)
    return sentence + (f" ({', and '.join(doubts)})." if doubts else ".")


def causes(audit: Audit) -> str:
    parts = [f"{audit.mistakes[cause]} from {name}" for cause, name in CAUSES.items() if cause in audit.mistakes]
    total = sum(audit.mistakes.values())
    return f"Mistakes on the validation and test images: {total} in all, {', '.join(parts)}." if total else ""


def next_steps(audit: Audit, folder: str | None) -> tuple[str, str]:
    """A sentence, and the command that it ends in, if any. `folder` is where the audit is saved."""
    steps, command = [], ""
    if wanted := [f"{bias.class_name} {_having(bias)}" for bias in audit.biases[:2] if bias.is_confirmed]:
        steps.append(f"collect more photos of {' and of '.join(wanted)}")
    if likely := sum(suspect.confidence >= LIKELY for suspect in audit.suspects):
        labels = "1 label that is" if likely == 1 else f"{likely} labels that are"
        steps.append(f"review the {labels} likely to be wrong" + " (the first in suspects.csv)" * bool(folder))
    overlaps = Counter((image.class_name, image.prediction) for image in audit.images if image.cause == "overlap")
    for (truth, taken_for), count in overlaps.most_common(1):
        if count >= _WORTH_A_STEP and not wanted:
            steps.append(f"check where the line runs between {truth} and {taken_for}")
    if not audit.biases and (unexplained := audit.mistakes.get("unexplained", 0)) >= _WORTH_A_STEP:
        steps.append(f"add validation images, which may show the cause of the {unexplained} unexplained mistakes")
    if audit.fix and audit.fix.method:
        verb = "apply" if _is_shown_to_help(audit) else "try"
        steps.append(f"{verb} the fix with:" if folder else f"save the audit with -o AUDIT and {verb} the fix with:")
        command = (
            f"discod classify {shlex.quote(folder or 'AUDIT')} {'NEW_TABLE' if _needs_scores(audit) else 'NEW_PHOTOS'}"
        )
    if not steps:
        return "Nothing here needs doing; more images may show what these do not.", ""
    return f"Next, {'; '.join(steps)}{'' if command else '.'}", command


def _is_shown_to_help(audit: Audit) -> bool:
    return audit.methods["discod"].worst > next(iter(audit.methods.values())).intervals["worst"][1]


def _needs_scores(audit: Audit) -> bool:
    is_ensemble = audit.fix is not None and audit.fix.method == "ensemble"
    return is_ensemble and audit.classifier is None and "original" in (audit.methods["ensemble"].variant or "")


def _having(bias: Bias) -> str:
    if bias.kind in _BEHIND:
        return f"with {bias.label} in the background"
    return f"with {bias.label}" if bias.kind in ("object", "overlay") else f"that look “{bias.label}”"


def _without_bias(audit: Audit) -> str:
    wrong, total = audit.mistakes.get("wrong_label", 0), sum(audit.mistakes.values())
    blamed = f"; {wrong} of the {total} are likely wrong labels." if wrong and audit.verdict == "no_pattern" else "."
    return _NO_BIAS[audit.verdict].removesuffix(".") + blamed


def _fix(audit: Audit) -> str:
    before, after = next(iter(audit.methods.values())), audit.methods.get("discod")
    if after is None or (audit.fix and not audit.fix.method):
        figures = f"right in {before.worst:.0%} of its worst group, and in {before.average:.0%} of all test images."
        return (
            f"Nothing that was tried does better than this classifier, which is {figures}"
            if audit.fix
            else f"It is {figures}"
        )
    name = f", {_FIXES[audit.fix.method]}," if audit.fix and audit.fix.method else ""
    sentence = (
        f"The best fix{name} takes the worst group from {before.worst:.0%} right to {after.worst:.0%}, "
        f"and the average from {before.average:.0%} to {after.average:.0%}"
    )
    if not _is_shown_to_help(audit):
        return f"{sentence}; the test images do not show that it helps."
    old, new = max(zip(before.groups, after.groups, strict=True), key=lambda pair: pair[0].accuracy - pair[1].accuracy)
    if round(old.accuracy, 2) <= round(new.accuracy, 2):
        return f"{sentence}; no group loses."
    group = f"{old.class_name} ({old.group})" if old.group else old.class_name
    return f"{sentence}; it costs most on {group}, which falls from {old.accuracy:.0%} to {new.accuracy:.0%}."
