"""The participants' page. It shows no concept before a person has answered, and nobody else's answers."""

import uuid
from typing import Annotated

from fastapi import APIRouter, Body, Cookie, Depends, HTTPException, Query
from fastapi.responses import Response
from pydantic import StringConstraints

from discod.app.routes.pictures import LARGE, picture
from discod.app.site import OurSite, Site, known, page
from discod.app.study import Rating, Turn
from discod.app.study_pairs import offered, picture_of
from discod.errors import DiscodError

router = APIRouter(prefix="/study")
QUESTIONS = {"shared": "What do the sets share?", "a": "What sets A apart?", "b": "What sets B apart?"}
_YEAR = 365 * 24 * 3600

Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]


def _who(
    who: Annotated[str | None, Query(max_length=1000)] = None,
    cookie: Annotated[str | None, Cookie(alias="discod_person")] = None,
) -> str | None:
    """A page names its own person, since one browser may have the pages of two open."""
    return who or cookie


Person = Annotated[str | None, Depends(_who)]


@router.get("")
def turn(site: OurSite, returning: Person, person: Annotated[str, Query(max_length=200)] = "") -> Response:
    who = person.strip().encode().hex() or returning or uuid.uuid4().hex
    every = {key: Turn(site.answers / key, pair, who) for key, pair in offered(site.answers, ever=True).items()}
    # A person who has begun a pair may finish it, though it has been withdrawn since.
    current = offered(site.answers)
    turns = {key: own for key, own in every.items() if key in current or own.is_done or own.written}
    left = [key for key in turns if not turns[key].is_done]
    key = min(left, key=lambda key: turns[key].written is None, default=None)
    context = {"key": key, "turn": turns[key] if key else None, "pairs": len(turns), "done": len(turns) - len(left)}
    response = page("study.html", questions=QUESTIONS, who=who, **context)
    if not person.strip():
        response.set_cookie("discod_person", who, max_age=_YEAR, httponly=True, samesite="lax")
    return response


@router.post("/{key}/written")
def write(site: OurSite, key: str, texts: Annotated[dict[str, Text], Body()], who: Person) -> None:
    if not all(texts.get(name) for name in QUESTIONS):
        raise DiscodError("Answer all three questions first.")
    _turn(site, key, who).write({name: texts[name] for name in QUESTIONS})


@router.post("/{key}/ratings")
def rate(site: OurSite, key: str, given: Annotated[list[tuple[bool, Rating]], Body()], who: Person) -> None:
    _turn(site, key, who).finish(given)


@router.get("/{key}/pictures/{group}/{number}")
def image(site: OurSite, key: str, group: str, number: int, who: Person) -> Response:
    begun = _turn(site, key, who).written is not None
    if group not in ("set-a", "set-b", *(QUESTIONS if begun else ())):
        raise HTTPException(404, "There is no such image.")
    return picture(picture_of(site.answers / key, group, number), LARGE)


def _turn(site: Site, key: str, who: str | None) -> Turn:
    if not who:
        raise DiscodError("The study needs a cookie, to count each person once. Allow it, and load the page again.")
    return Turn(site.answers / key, known(offered(site.answers, ever=True), key), who)
