"""Looking through a trend: a change's chart, and the pictures of each period."""

from fastapi import APIRouter
from fastapi.responses import Response

from discod.app.paging import Paging
from discod.app.routes.pictures import add_listed_pictures
from discod.app.site import OurSite, download, known, page
from discod.results.trend import view as words

router = APIRouter(prefix="/trends")
add_listed_pictures(router, lambda site, key: known(site.trends, key)[1])


@router.get("/{key}")
def explore(site: OurSite, key: str, focus: int = 0, period: int | None = None, number: int = 1) -> Response:
    trend, files = known(site.trends, key)
    entries = [*trend.changes, *trend.checks]
    change = entries[focus % len(entries)] if entries else None
    first = trend.periods.index(change.since) if change and change.since else -1
    period = (first if period is None else period) % len(trend.periods)
    paths, own = (
        [i.path for i in trend.images if i.period == trend.periods[period]],
        set(change.files if change else ()),
    )
    sides = {"With it": [path for path in paths if path in own], "Without": [path for path in paths if path not in own]}
    columns = sides if change else {"All": paths}
    return page(
        "trend_app.html",
        here=f"/trends/{key}",
        trend=trend,
        files=files,
        words=words,
        cards=words.cards(trend),
        focus=focus % max(len(entries), 1),
        period=period,
        columns=columns,
        paging=Paging.of(number, *map(len, columns.values())),
    )


@router.get("/{key}/report.html")
def report(site: OurSite, key: str) -> Response:
    return download(known(site.trends, key)[0]._report(True), "report.html")
