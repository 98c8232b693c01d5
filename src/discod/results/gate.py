"""Whether a result should stop a pipeline. A gate passes only what it has checked. See docs/exit-statuses.md."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from discod.errors import DiscodError

MAX_UNREAD = 0.1  # the share of a set or a split that may be unreadable, where the user gives no limit


@dataclass(frozen=True)
class Gate:
    outcome: Literal["passed", "failed", "not_checked"]
    reason: str


def passed(reason: str) -> Gate:
    return Gate("passed", reason)


def failed(reason: str) -> Gate:
    return Gate("failed", reason)


def not_checked(reason: str) -> Gate:
    return Gate("not_checked", reason)


def decide(checks: Iterable[Gate]) -> Gate:
    """Return the gate of all the checks. One failure is enough, and otherwise one that could not be made."""
    checks = list(checks)
    for outcome in ("failed", "not_checked", "passed"):
        if found := [check for check in checks if check.outcome == outcome]:
            return Gate(found[0].outcome, "; ".join(dict.fromkeys(check.reason for check in found)))
    raise DiscodError("A gate needs a condition to fail on.")


class Move(NamedTuple):
    """A share that differs between two places or times."""

    label: str
    share: float
    where: str
    other_share: float
    elsewhere: str

    @property
    def size(self) -> float:
        return abs(self.share - self.other_share)


def is_over(share: float, limit: float) -> bool:
    return share > limit + 1e-9


def judge_moves(moves: Sequence[Move], limit: float, if_none: str) -> Gate:
    if not moves:
        return passed(if_none)
    move = max(moves, key=lambda move: move.size)
    text = f"{move.label} is {move.share:.0%} of {move.where} and {move.other_share:.0%} of {move.elsewhere}"
    if is_over(move.size, limit):
        return failed(f"{text}, which is over the limit of {limit * 100:g}%")
    return passed(f"the largest move is within the limit of {limit * 100:g}%: {text}")


def judge_unread(unread: int, read: int, where: str, limit: float) -> list[Gate]:
    """Return no check if all was read. What was not read may hold anything, so it must be within the limit too."""
    text = f"{unread:,} of the {unread + read:,} files of {where} could not be read"
    if not read:
        return [not_checked(text if unread else f"{where} has no images")]
    if not unread:
        return []
    return [not_checked(text) if is_over(unread / (unread + read), limit) else passed(text)]


def judge_repeats(repeats: int, count: int, usual_share: float, where: str, limit: float) -> list[Gate]:
    """The tests count copies of one picture once, so they say nothing of a camera that has frozen."""
    if repeats > 1 and is_over(repeats / count - usual_share, limit):
        return [not_checked(f"{repeats + 1:,} of the {count:,} images of {where} are one picture, or nearly")]
    return []


def share_of(given: float | str) -> float:
    """Return a limit that is given as 0.1, "0,1" or "10%"."""
    text = str(given)
    with suppress(ValueError):
        share = float(text.strip().removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
        if 0 <= share < 1:
            return share
    raise DiscodError(f"--fail-above takes a share under 1, such as 0.1 or 10%, not {given!r}.")
