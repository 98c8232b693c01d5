"""The researcher's view of the study."""

from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import Response

from discod.app.routes.pictures import SMALL, picture
from discod.app.routes.study import QUESTIONS
from discod.app.site import OurSite, download, known, page
from discod.app.study import responses, summarise
from discod.app.study_pairs import offered, picture_of, withdraw
from discod.results.tables import spreadsheet

router = APIRouter(prefix="/results")
_FIGURES = ("alignment", "agreement")


@router.get("")
def results(site: OurSite, request: Request) -> Response:
    summaries = {folder.name: summarise(folder) for folder in _folders(site.answers)}
    link = str(request.base_url.replace(port=site.study_port, path="/study"))
    return page("results.html", summaries=summaries, pairs=offered(site.answers), questions=QUESTIONS, link=link)


@router.get("/figures.csv")
def figures(site: OurSite) -> Response:
    rows = []
    for folder in _folders(site.answers):
        for counted in summarise(folder):
            row = {"pair": folder.name, **asdict(counted)}
            for figure in _FIGURES:
                row[f"{figure}_low"], row[f"{figure}_high"] = (round(bound, 4) for bound in counted.interval(figure))
            rows.append(row)
    spans = (f"{figure}{end}" for figure in _FIGURES for end in ("", "_low", "_high"))
    return download(spreadsheet(rows, ("pair", "placeholder", "label", "people", *spans)), "figures.csv")


@router.get("/answers.csv")
def answers(site: OurSite) -> Response:
    rows = (
        {
            "pair": folder.name,
            "response": number,
            "time": response.time,
            "shown_as": response.shown_as,
            **asdict(answer),
        }
        for folder in _folders(site.answers)
        for number, response in enumerate(responses(folder), 1)
        for answer in response.answers
    )
    columns = ("pair", "response", "time", "shown_as", "placeholder", "label", "written", "matches", "rating")
    return download(spreadsheet(rows, columns), "answers.csv")


@router.post("/{key}/withdrawal")
def withdrawal(site: OurSite, key: str) -> dict[str, str]:
    known(offered(site.answers, ever=True), key)
    withdraw(site.answers / key)
    return {"location": "/results"}


@router.get("/{key}/{side}.jpg")
def sample(site: OurSite, key: str, side: str) -> Response:
    known(offered(site.answers), key)
    return picture(picture_of(site.answers / key, "set-a" if side == "a" else "set-b", 0), SMALL)


def _folders(answers: Path) -> list[Path]:
    """The offered pairs in their order, then any others that have responses."""
    names = [*offered(answers), *sorted({path.parent.name for path in answers.glob("*/*.json")})]
    return [answers / name for name in dict.fromkeys(names)]
