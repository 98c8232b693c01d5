"""What all the app's pages share."""

import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse, Response

from discod.app.audit_view import AuditView
from discod.app.inspection_view import InspectionView
from discod.app.jobs import Jobs
from discod.app.listed_files import ListedFiles
from discod.app.run_view import RunView
from discod.app.search_view import SearchView
from discod.app.uploads import UploadedSet
from discod.files import writing_to
from discod.options import Location
from discod.results.page import render
from discod.results.reviews import REVIEW
from discod.results.trend.result import Trend
from discod.settings import EncoderOptions

T = TypeVar("T")
_FLAG = re.compile(r"[ (]--[a-z]")


@dataclass(frozen=True)
class Models:
    encoder: EncoderOptions
    diffusion: Location | None
    base: Location | None


@dataclass
class Site:
    models: Models
    folder: Path  # temporary, for uploads and results
    answers: Path
    home: str | None = None  # the page of the run that the app was started with
    sets: dict[str, UploadedSet] = field(default_factory=dict)
    runs: dict[str, RunView] = field(default_factory=dict)
    audits: dict[str, AuditView] = field(default_factory=dict)
    inspections: dict[str, InspectionView] = field(default_factory=dict)
    searches: dict[str, SearchView] = field(default_factory=dict)
    trends: dict[str, tuple[Trend, ListedFiles]] = field(default_factory=dict)
    study_port: int = 0  # where the participants' page is served, and nothing else

    def __post_init__(self) -> None:
        self.jobs = Jobs(self.for_the_page)

    @property
    def cache_for_uploads(self) -> Path:
        """It goes when the app stops, so that an upload leaves nothing behind."""
        return self.folder / "cache"

    def new_set(self) -> str:
        key = uuid.uuid4().hex
        self.sets[key] = UploadedSet(self.folder / "uploads" / key)
        return key

    def as_compared(self, key: str, size: int) -> tuple[str, int]:
        """Return a set of this size, so that a result never stands under photos that were added later."""
        if len((found := self.sets[key]).images) != size:
            self.sets[key := uuid.uuid4().hex] = found.first(size)
        return key, size

    def described(self, key: str | None) -> dict[str, Any] | None:
        """Return a set for the page's script, if it is still there."""
        if (found := self.sets.get(key or "")) is None:
            return None
        return {"id": key, "count": len(found.images), "name": found.name, "isExample": found.is_example}

    def rescue_decisions(self, folder: Path) -> list[Path]:
        """Copy the reviews of uploads, which would go with the temporary folder, and return the copies."""
        saved = []
        for key, view in self.inspections.items():
            if self.folder in view.folder.parents and (view.folder / REVIEW).exists():
                with writing_to(folder):
                    saved.append(Path(shutil.copyfile(view.folder / REVIEW, folder / f"review-{key[:8]}.csv")))
        return saved

    def tidy(self, text: str) -> str:
        """With each uploaded file under the name that its user knows."""
        return re.sub(re.escape(str(self.folder)) + r"[/\\](uploads[/\\]\w+[/\\])?", "", text)

    def for_the_page(self, message: str) -> str:
        """Return a message with the user's own names for the uploads, and a next step if it names an option."""
        message = self.tidy(message)
        for found in list(self.sets.values()):
            name = found.name or "your upload"
            message = message.replace(str(found.folder.relative_to(self.folder)), name).replace(found.folder.name, name)
        hint = " This page has no such option: run discod in a terminal to use it." if _FLAG.search(message) else ""
        return message + hint


def _site_of(request: Request) -> Site:
    return request.app.state.site


OurSite = Annotated[Site, Depends(_site_of)]


def known(items: dict[str, T], key: str) -> T:
    if key not in items:
        raise HTTPException(404, "This is gone: uploads and their results last only until the app stops.")
    return items[key]


def at(items: Sequence[T], position: int) -> T:
    if not 0 <= position < len(items):
        raise HTTPException(404, "There is no such image.")
    return items[position]


def page(template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    return HTMLResponse(
        render(template, package="discod.app", **context), status, headers={"Cache-Control": "no-store"}
    )


def download(content: bytes, name: str) -> Response:
    kind = "text/html" if name.endswith(".html") else "text/csv"
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})
