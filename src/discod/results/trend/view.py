"""A trend in words and cards."""

from datetime import datetime

import numpy as np

from discod.arrays import at_most
from discod.results.cards import Card, Chart, Gallery
from discod.results.finding import group_label
from discod.results.text import capitalised, counted
from discod.results.trend.record import TrendChange, TrendRecord

_SHOWN = 6


def sentence(change: TrendChange, trend: TrendRecord) -> str:
    label, usual, reached = (
        capitalised(group_label(len(change.files)) if change.is_unnamed else change.worded),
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
    return f"{label} {'rose' if is_rise else 'dropped'} {when} {change.since}, from {usual} to {reached} of the images."


def summary(trend: TrendRecord) -> str:
    span = f"{counted(len(trend.periods), trend.every)}, from {trend.periods[0]} to {trend.periods[-1]}"
    return f"{counted(len(trend.images), 'image')} in {span}{f', after {trend.reference}' if trend.reference else ''}."


def chart_of(change: TrendChange, trend: TrendRecord) -> Chart:
    times = np.array(
        [datetime.fromisoformat(f"{name}-01" if len(name) == 7 else name) for name in trend.periods], "datetime64[h]"
    )
    hours, caption = (times - times[0]).astype(float), "The share of each period's images"
    return Chart.of(caption, hours, trend.periods, change.shares, change.intervals, trend.image_counts, change.since)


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
    prefix_of_period = "Week of " if trend.every == "week" else ""
    periods = {image.path: prefix_of_period + image.period for image in trend.images}
    entries = [*((change, "") for change in trend.changes), *((check, "Check: ") for check in trend.checks)]
    return [
        Card.of(
            change,
            [f"It is in {change.shares[-1]:.0%} of the latest {trend.every}'s images."],
            id=f"change-{number}",
            sentence=prefix + sentence(change, trend),
            chart=chart_of(change, trend),
            galleries=[
                Gallery(title, [[trend._shot(path, periods[path])] for path in paths])
                for title, paths in before_and_after(change, trend).items()
            ],
        )
        for number, (change, prefix) in enumerate(entries, 1)
    ]
