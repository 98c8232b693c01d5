"""Whether a result should stop a pipeline, and the line that says why."""

from collections.abc import Iterator
from typing import NamedTuple

from discod.records.comparison import Check, Comparison, ideas_of
from discod.records.inspection import Inspection
from discod.records.trend import Trend
from discod.report.text import p_text


class Gate(NamedTuple):
    fails: bool
    reason: str


class _Move(NamedTuple):
    label: str
    share: float
    where: str
    other_share: float
    elsewhere: str


def _judged(moves: list[_Move], most: float) -> Gate:
    if not moves:
        return Gate(False, "nothing was found to have changed")
    move = max(moves, key=lambda move: abs(move.share - move.other_share))
    fails = abs(move.share - move.other_share) > most + 1e-9
    text = f"{move.label} is {move.share:.0%} of {move.where} and {move.other_share:.0%} of {move.elsewhere}"
    limit = f"the limit of {most * 100:g}%"
    return Gate(fails, f"{text}, which is over {limit}" if fails else f"the largest move is within {limit}: {text}")


def comparison_gate(result: Comparison, if_different: bool, most: float | None) -> Gate:
    """Either condition is enough."""
    gates = [] if most is None else [_judged(list(_moves(result)), most)]
    if result.p_value is None:
        gates.append(Gate(False, "there are too few images for a test"))
    elif if_different:
        differs = result.verdict == "different"
        gates.append(
            Gate(differs, f"{'the sets differ' if differs else 'no difference was found'} ({p_text(result.p_value)})")
        )
    return next((gate for gate in gates if gate.fails), Gate(False, "; ".join(gate.reason for gate in gates)))


def _moves(result: Comparison) -> Iterator[_Move]:
    """A blank frame needs no test. Where no difference is found, the concepts' counts may differ by chance."""
    names = [found.name for found in result.sets]
    for change in result.changes:
        others = [name for name in names if name != change.set]
        yield _Move(
            change.label, change.share, change.set, change.other_share, "the others" if others[1:] else others[0]
        )
    counted = [("blank", [found.blank_count / found.image_count for found in result.sets])]
    for idea in ideas_of(result):
        if idea.is_counted and (idea.holds if isinstance(idea, Check) else result.verdict == "different"):
            counted.append((idea.label, idea.coverage))
    for label, shares in counted:
        if (most := max(shares)) > (least := min(shares)):
            yield _Move(label, most, names[shares.index(most)], least, names[shares.index(least)])


def trend_gate(trend: Trend, most: float) -> Gate:
    latest = trend.periods[-1]
    lasting = [change for change in (*trend.changes, *trend.checks) if change.holds and change.until in (None, latest)]
    moves = [_Move(change.label, change.shares[-1], latest, change.usual_share, "what is usual") for change in lasting]
    blanks = [image.period == latest for image in trend.images if image.is_blank]
    now, before = sum(blanks) / trend.image_counts[-1], blanks.count(False) / max(sum(trend.image_counts[:-1]), 1)
    moves += [_Move("blank", now, latest, before, "the earlier periods")] * (now > before)
    return _judged(moves, most) if moves else Gate(False, f"no change was found in {latest}")


def inspection_gate(found: Inspection, findings: list[str]) -> Gate:
    if failed := [f"{name} ({len(found.counted(name)):,})" for name in findings if found.counted(name)]:
        return Gate(True, f"found {', '.join(failed)}")
    has_splits = "leaks" not in findings or bool(found.splits[1:])
    return Gate(
        False, f"found no {', '.join(findings)}" + "; the data has no splits, so it cannot leak" * (not has_splits)
    )
