"""A trend in words and cards."""

from datetime import datetime

import numpy as np

from discod.arrays import at_most
from discod.results.cards import Card, Chart
from discod.results.finding import UNNAMED
from discod.results.text import capitalised, counted
from discod.results.trend.record import TrendChange, TrendRecord

_WIDTH, _HEIGHT, _SHOWN, _TICKS = 600, 150, 6, 5


def sentence(change: TrendChange, trend: TrendRecord) -> str:
    label, usual, reached = (
        capitalised(UNNAMED if change.is_unnamed else change.worded),
        f"{change.usual_share:.0%}",
        f"{change.reached_share:.0%}",
    )
    if not change.holds:
        return f"{label} shows no change: it is in {len(change.files) / len(trend.images):.0%} of the images."
    when = {"hour": "at", "day": "on", "week": "in the week of", "month": "in"}[trend.every]
    is_rise = change.reached_share > change.usual_share
    if change.until:
        span = (
            f"{when} {change.since} alone" if change.since == change.until else f"from {change.since} to {change.until}"
        )
        return f"{label} was in {reached} of the images {span}, against {usual} otherwise."
    if change.shape == "slow":
        since = f"since {change.since}" if change.since else "from the start"
        return (
            f"{label} has {'risen' if is_rise else 'fallen'} slowly {since}, from {usual} to {reached} of the images."
        )
    if change.since is None:
        return f"{label} is in {reached} of the images, against {usual} in the reference."
    if is_rise:
        return f"{label} set in {when} {change.since}, and has gone from {usual} to {reached} of the images."
    return f"{label} dropped {when} {change.since}, from {usual} to {reached} of the images."


def summary(trend: TrendRecord) -> str:
    span = f"{counted(len(trend.periods), trend.every)}, from {trend.periods[0]} to {trend.periods[-1]}"
    return f"{counted(len(trend.images), 'image')} in {span}{f', after {trend.reference}' if trend.reference else ''}."


def chart_of(change: TrendChange, trend: TrendRecord) -> Chart:
    times = np.array(
        [datetime.fromisoformat(name + "-01" * (len(name) == 7)) for name in trend.periods], "datetime64[h]"
    )
    hours = (times - times[0]).astype(float)
    xs, (low, high) = hours / max(hours[-1], 1) * _WIDTH, np.transpose(change.intervals)
    top = min(step for step in (0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 1) if step >= max(*change.shares, np.median(high)))

    def heights(shares: np.ndarray) -> np.ndarray:
        return (_HEIGHT * (1 - np.minimum(shares / top, 1))).round(1)

    def points(across: np.ndarray, shares: np.ndarray) -> str:
        return " ".join(f"{x:.1f},{y}" for x, y in zip(across, heights(shares), strict=True))

    titles = [
        f"{name}: {share:.0%} of {n:,}"
        for name, share, n in zip(trend.periods, change.shares, trend.image_counts, strict=True)
    ]
    marked = np.unique(np.abs(xs - np.linspace(0, _WIDTH, _TICKS)[:, None]).argmin(1))
    return Chart(
        shares=change.shares,
        band=points(np.append(xs, xs[::-1]), np.append(high, low[::-1])),
        line=points(xs, np.array(change.shares)),
        dots=list(zip(xs.round(1), heights(np.array(change.shares)), titles, strict=True)),
        since=xs[trend.periods.index(change.since)] if change.since else None,
        levels=[(_HEIGHT * (1 - part), f"{top * part:.0%}") for part in (0, 0.5, 1)],
        ticks=[(xs[n], trend.periods[n]) for n in marked],
    )


def before_and_after(change: TrendChange, trend: TrendRecord) -> dict[str, list[str]]:
    """Its own images where it is common, beside the usual ones where it is not."""
    periods, own = {image.path: image.period for image in trend.images}, set(change.files)
    first, last = change.since or trend.periods[len(trend.periods) // 2], change.until or trend.periods[-1]
    is_rise, names = (
        change.reached_share > change.usual_share,
        ("Otherwise", "Then") if change.until else ("Before", "After"),
    )
    sides = [[path for path, period in periods.items() if (first <= period <= last) == side] for side in (False, True)]
    chosen = [[path for path in paths if (path in own) == (side == is_rise)] for side, paths in enumerate(sides)]
    if not change.holds or (change.shape == "step" and change.since is None):
        return {"With it": at_most(_SHOWN, change.files)}
    return {name: at_most(_SHOWN, paths) for name, paths in zip(names, chosen, strict=True)}


def cards(trend: TrendRecord) -> list[Card]:
    """Return a card for each change, and then for each check."""
    entries = [*((change, "") for change in trend.changes), *((check, "Check: ") for check in trend.checks)]
    return [
        Card.of(
            change,
            [f"It is in {change.shares[-1]:.0%} of the latest {trend.every}'s images."],
            id=f"change-{number}",
            sentence=prefix + sentence(change, trend),
            chart=chart_of(change, trend),
            galleries=[trend._gallery(paths, title) for title, paths in before_and_after(change, trend).items()],
        )
        for number, (change, prefix) in enumerate(entries, 1)
    ]
