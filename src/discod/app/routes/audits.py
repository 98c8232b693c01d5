"""Looking through an audit, and reviewing its suspect labels."""

from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import Response

from discod.app.paging import Paging
from discod.app.routes.pictures import LARGE, SMALL, picture, unchanged
from discod.app.site import OurSite, at, download, known, page
from discod.results.audit import sentences as audit_sentences
from discod.results.audit.view import cards
from discod.results.reviews import REVIEW

router = APIRouter(prefix="/audits/{key}")


@router.get("")
def explore(site: OurSite, key: str, focus: str = "", number: int = 1) -> Response:
    view = known(site.audits, key)
    audit = view.audit
    biases = {f"bias-{position}": bias for position, bias in enumerate(audit.biases)}
    choices = {name: f"{bias.class_name}: {bias.worded}" for name, bias in biases.items()}
    choices |= {"suspects": f"Labels to review ({len(audit.suspects):,})"} if audit.suspects else {}
    choices |= {"mistakes": "All mistakes"}
    focus = focus if focus in choices else next(iter(choices))
    if bias := biases.get(focus):
        columns = {f"Called {bias.taken_for}": view.mistakes_of(bias), "Right, to compare": view.right_ones_of(bias)}
    else:
        columns = {"Mistakes": view.all_mistakes()} if focus == "mistakes" else {}
    return page(
        "audit.html",
        key=key,
        audit=audit,
        sentences=audit_sentences,
        next_steps=audit_sentences.next_steps(audit, view.folder),
        choices=choices,
        focus=focus,
        shown=next((card for card in cards(audit) if card.id == focus), None),
        columns=columns,
        review=view.review,
        decisions=view.review.read(),
        answers=view.review.answers(),
        paging=Paging.of(number, len(next(iter(columns.values()), audit.suspects))),
    )


@router.get("/images/{position}")
def enlarged(site: OurSite, key: str, position: int) -> Response:
    found = at(known(site.audits, key).audit.images, position)
    name, caption = unchanged(found.path, found.sha256).name, f"Labelled {found.class_name}, called {found.prediction}"
    source = f"/audits/{key}/pictures/{position}?large=1"
    return page("enlarged.html", name=name, caption=caption, source=source, heat=None)


@router.get("/pictures/{position}")
def image(site: OurSite, key: str, position: int, large: bool = False) -> Response:
    found = at(known(site.audits, key).audit.images, position)
    return picture(unchanged(found.path, found.sha256), LARGE if large else SMALL)


@router.post("/suspects/{row}")
def decide(site: OurSite, key: str, row: str, decision: Annotated[str | None, Body(embed=True)] = None) -> None:
    view = known(site.audits, key)
    view.review.record(known(view.review.positions, row), decision)


@router.get(f"/{REVIEW}")
def review(site: OurSite, key: str) -> Response:
    return download(known(site.audits, key).review.sheet(), REVIEW)


@router.get("/report.html")
def report(site: OurSite, key: str) -> Response:
    view = known(site.audits, key)
    return download(view.audit._report(True, view.folder), "report.html")
