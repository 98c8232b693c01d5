"""What an audit found, in plain sentences: the bias, what the fix gains and costs, and what to do next."""

import shlex
from collections import Counter
from pathlib import Path

from discod.bias.harm import MAX_COST, Objection
from discod.results.audit.record import MISSED, NOTHING, AuditRecord, Bias, Cause, Rate
from discod.results.finding import Shortcut
from discod.settings import LIKELY

_NO_BIAS = {
    "no_mistakes": "The classifier makes no mistakes on these images.",
    "too_few_mistakes": "The classifier makes too few mistakes on these images to look for a bias.",
    "no_pattern": "No bias was found in the classifier's mistakes.",
}
CAUSES: dict[Cause, str] = {
    "wrong_label": "likely wrong labels",
    "overlap": "images that show both",
    "bias": "a bias",
    "unexplained": "no cause that was found",
}
_FIXES = {
    "ensemble": "discod's ensemble",
    "balanced_probe": "a linear classifier balanced on the found groups",
    "probe": "a plain linear classifier",
}
_OBJECTIONS: dict[Objection | None, str] = {
    "costs_too_much": f"No fix is handed over: the best would cost over {MAX_COST * 100:.0f} points on average. The "
    "classifier is",
    "harms_a_group": "No fix is handed over: the best would harm another group of images. The classifier is",
    "harms_on_test": "No fix is saved: the best helped on the validation images, and does harm on the test images. The "
    "classifier is",
}
_WORTH_A_STEP = 5  # mistakes
_BEHIND = ("place", "scene")


def opening(audit: AuditRecord) -> list[str]:
    if audit.is_of_detector:
        return _of_detector(audit)
    first = finding(audit.biases[0], audit) if audit.biases else _without_bias(audit)
    ties = [_tie(shortcut) for shortcut in audit.shortcuts]
    said = " ".join([first] * ("classifier" not in audit.cannot_tell) + ties)
    return [*(_cannot_tell(model, audit) for model in audit.cannot_tell), *filter(None, [said]), _fix(audit)]


def heading(bias: Bias, audit: AuditRecord) -> str:
    if audit.is_of_detector:
        return "Which true boxes are missed" if bias.taken_for == MISSED else "Which detections are false"
    return f"Where {bias.class_name} is taken for {bias.taken_for}"


def finding(bias: Bias, audit: AuditRecord) -> str:
    # Where the mistakes have many answers, the count of one answer would understate them.
    is_one_answer = bias.with_it.confused == bias.with_it.errors and not audit.is_of_detector

    def count(rate: Rate) -> str:
        return f"{rate.confused if is_one_answer else rate.errors} of {rate.images}"

    subject, verb = f"Photos of {bias.class_name}", f"called {bias.taken_for}" if is_one_answer else "misclassified"
    if audit.is_of_detector:
        subject, verb = ("True boxes", "missed") if bias.taken_for == MISSED else ("Detections", "false")
    sentence = (
        f"{subject} {_having(bias)} are {verb} in {count(bias.with_it)} cases, against {count(bias.without_it)} "
        f"elsewhere{' in the test split' * (bias.counted_on == 'test')}"
    )
    caveats = ["the word is a guess"] if bias.is_guess and not bias.is_unnamed else []
    if not bias.is_borne_out:
        caveats.append("these counts do not confirm it")
    elif not bias.is_held_out:
        caveats.append("these images helped to find it, so they cannot confirm it")
    return sentence + (f" ({', and '.join(caveats)})." if caveats else ".")


def causes(audit: AuditRecord) -> str:
    parts = [f"{audit.mistakes[cause]} from {name}" for cause, name in CAUSES.items() if audit.mistakes.get(cause)]
    total = sum(audit.mistakes.values())
    return f"Mistakes on the validation and test images: {total} in all, {', '.join(parts)}." if total else ""


def next_steps(audit: AuditRecord, folder: Path | None) -> tuple[str, str]:
    """A sentence, and the command that it ends in, if any. `folder` is where the audit is saved."""
    steps, command = [], ""
    if audit.is_of_detector:
        return "Next, look at the pictures: some false detections may be real things that nobody labelled.", ""
    if "classifier" in audit.cannot_tell:
        steps.append("check the classes' names and order, or audit a model that was trained on them")
    if wanted := _to_collect(audit):
        steps.append(f"collect more photos of {' and of '.join(wanted)}")
    if likely := sum(suspect.confidence >= LIKELY for suspect in audit.suspects):
        labels = "1 label that is" if likely == 1 else f"{likely} labels that are"
        steps.append(f"review the {labels} likely to be wrong")
    overlaps = Counter((image.class_name, image.prediction) for image in audit.images if image.cause == "overlap")
    for (truth, taken_for), count in overlaps.most_common(1):
        if count >= _WORTH_A_STEP and not wanted:
            steps.append(f"check where the line runs between {truth} and {taken_for}")
    unexplained = audit.mistakes.get("unexplained", 0)
    if not audit.biases and not audit.cannot_tell and unexplained >= _WORTH_A_STEP:
        steps.append(f"add validation images, which may show the cause of the {unexplained} unexplained mistakes")
    if audit.fix and audit.fix.method and not _is_worse(audit):
        verb = "apply" if _is_shown_to_help(audit) else "try"
        steps.append(f"{verb} the fix with:" if folder else f"save the audit with -o AUDIT and {verb} the fix with:")
        data = "NEW_TABLE" if _needs_scores(audit) else "NEW_PHOTOS"
        command = f"discod classify {shlex.quote(str(folder or 'AUDIT'))} {data}"
    if not steps:
        return "Nothing here needs doing; more images may show what these do not.", ""
    return f"Next, {'; '.join(steps)}{'' if command else '.'}", command


def _to_collect(audit: AuditRecord) -> list[str]:
    """What the classifier fails on, and then a shortcut's rarest exceptions."""
    ties = sorted(audit.shortcuts, key=lambda shortcut: -shortcut.share)
    wanted = [f"{bias.class_name} {_having(bias)}" for bias in audit.biases if bias.is_borne_out]
    if ties:
        wanted.append(f"{ties[0].class_name} {_having(ties[-1], is_lacked=not ties[1:])}")
    if not wanted and audit.fix and not audit.fix.method and not audit.cannot_tell:
        weakest = min(next(iter(audit.methods.values())).groups, key=lambda group: group.accuracy)
        wanted = [f"{weakest.class_name} ({weakest.group})" if weakest.group else weakest.class_name]
    return list(dict.fromkeys(wanted))[:2]


def _of_detector(audit: AuditRecord) -> list[str]:
    true = [image.prediction for image in audit.images if image.class_name != NOTHING]
    found, false = len(true) - true.count(MISSED), len(audit.images) - len(true)
    firsts = {bias.taken_for: bias for bias in reversed(audit.biases)}
    return [
        f"In all the photos, the detector finds {found:,} of {len(true):,} true boxes, and {false:,} of its "
        f"{found + false:,} detections are false.",
        *(
            finding(firsts[answer], audit) if answer in firsts else f"The {name} have nothing in common that was found."
            for answer, name, count in ((MISSED, "missed boxes", len(true) - found), ("false", "false ones", false))
            if count
        ),
    ]


def _cannot_tell(model: str, audit: AuditRecord) -> str:
    who, effect = "The classifier", "so its mistakes are not explained"
    if model == "encoder":
        who, effect = "A linear classifier on the encoder's embeddings", "so little can be said about these images"
    return (
        f"{who} hardly tells the classes apart, {effect}. It is right in {audit.cannot_tell[model]:.0%} of a class's "
        f"validation images, where guessing gives {1 / len(audit.classes):.0%}."
    )


def _tie(shortcut: Shortcut) -> str:
    return (
        f"In the labelled photos, “{shortcut.label}”{' (a guess)' * shortcut.is_guess} goes with "
        f"{shortcut.class_name}: it is in {shortcut.share:.0%} of them and {shortcut.other_share:.0%} of the rest."
    )


def _is_shown_to_help(audit: AuditRecord) -> bool:
    return audit.methods["discod"].worst > next(iter(audit.methods.values())).intervals["worst"][1]


def _is_worse(audit: AuditRecord) -> bool:
    return audit.methods["discod"].worst < next(iter(audit.methods.values())).worst


def _needs_scores(audit: AuditRecord) -> bool:
    is_ensemble = audit.fix is not None and audit.fix.method == "ensemble"
    variant = audit.methods.get("ensemble", audit.methods["discod"]).variant
    return is_ensemble and audit.classifier is None and "original" in (variant or "")


def _having(found: Bias | Shortcut, is_lacked: bool = False) -> str:
    label, kind = found.label, found.kind
    if kind in ("size", "position") and isinstance(found, Bias):
        return f"that are {label}" + "".join(f" ({meaning})" for meaning in found.also)
    if kind == "column":
        return f"with{'out' * is_lacked} {label}"
    if kind == "cluster":
        return f"in {label}"
    if kind == "pixels":
        is_noun = " " in label or label == "borders"
        return f"with{'out' * is_lacked} {label}" if is_noun else f"that are {'not ' * is_lacked}{label}"
    if kind == "class":
        return f"that are {label}" if label.startswith("not ") else f"of {label}"
    if kind in _BEHIND:
        return f"with{'out' * is_lacked} {label} in the background"
    return f"that {'do not ' * is_lacked}{'show' if kind in ('object', 'overlay') else 'look'} “{label}”"


def _without_bias(audit: AuditRecord) -> str:
    wrong, total = audit.mistakes.get("wrong_label", 0), sum(audit.mistakes.values())
    blamed = (
        f"; likely wrong labels explain {wrong} of the {total}." if wrong and audit.verdict == "no_pattern" else "."
    )
    return _NO_BIAS[audit.verdict].removesuffix(".") + blamed


def _fix(audit: AuditRecord) -> str:
    before, after = next(iter(audit.methods.values())), audit.methods.get("discod")
    if after is None or (audit.fix and not audit.fix.method):
        figures = f"right in {before.worst:.0%} of its worst group, and in {before.average:.0%} of all test images."
        usual = "Nothing that was tried does better than this classifier, beyond doubt. It is"
        return f"{_OBJECTIONS.get(audit.fix.objection, usual) if audit.fix else 'It is'} {figures}"
    name = f", {_FIXES[audit.fix.method]}," if audit.fix and audit.fix.method else ""
    sentence = (
        f"The best fix{name} takes the worst group from {before.worst:.0%} right to {after.worst:.0%}, "
        f"and the average from {before.average:.0%} to {after.average:.0%}"
    )
    if _is_worse(audit):
        return f"{sentence}; it helped on the validation images, but these test images speak against using it."
    if not _is_shown_to_help(audit):
        return f"{sentence}; the test images do not show that it helps."
    old, new = max(zip(before.groups, after.groups, strict=True), key=lambda pair: pair[0].accuracy - pair[1].accuracy)
    if round(old.accuracy, 2) <= round(new.accuracy, 2):
        return f"{sentence}; no group loses."
    group = f"{old.class_name} ({old.group})" if old.group else old.class_name
    return f"{sentence}; it costs most on {group}, which falls from {old.accuracy:.0%} to {new.accuracy:.0%}."
