"""Serving the app: from a private temporary folder, and with no request to any other machine."""

import hashlib
import ipaddress
import signal
import socket
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from discod.api.load import load
from discod.app.audit_view import AuditView
from discod.app.inspection_view import InspectionView
from discod.app.listed_files import ListedFiles
from discod.app.routes import audits, compare, inspections, results, runs, searches, study, trends
from discod.app.run_view import RunView
from discod.app.search_view import SearchView
from discod.app.site import Models, Site, page
from discod.diffusion.pipeline_files import find_pipeline
from discod.encoders.encoder_files import find_encoder_files
from discod.errors import DiscodError
from discod.files import require_writable
from discod.results.audit.result import Audit
from discod.results.inspection.result import Inspection
from discod.results.matches.result import Matches
from discod.results.trend.result import Trend
from discod.settings import DEFAULT_MODEL

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Serving:
    host: str
    port: int
    answers: Path
    run: Path | None  # a saved result to open
    study_only: bool


def run_server(models: Models, serving: Serving, tell: Callable[[str], None]) -> None:
    """Returns at Ctrl-C or SIGTERM, having deleted all uploads and results."""
    require_writable(serving.answers)
    if models.encoder.name != DEFAULT_MODEL:
        find_encoder_files(models.encoder.name)
    if models.diffusion:
        find_pipeline(models.diffusion, models.base)
    with (
        tempfile.TemporaryDirectory(prefix="discod-app-") as folder,
        _listening(serving.host, serving.port) as listener,
        listener if serving.study_only else _listening(serving.host, 0) as for_participants,
    ):
        site = Site(models, Path(folder), serving.answers, study_port=for_participants.getsockname()[1])
        site.home = open_saved(site, serving.run) if serving.run else None
        private_host = serving.host if ipaddress.ip_address(listener.getsockname()[0]).is_loopback else None
        whole, blind = (build_app(site, study_only, private_host) for study_only in (False, True))

        async def by_port(scope: Scope, receive: Receive, send: Send) -> None:
            await (blind if scope["server"][1] == site.study_port else whole)(scope, receive, send)

        options: dict[str, Any] = {"lifespan": "off", "log_level": "error", "timeout_graceful_shutdown": 3}
        server = uvicorn.Server(uvicorn.Config(by_port, **options))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            host = f"[{serving.host}]" if ":" in serving.host else serving.host
            tell(f"Open http://{host}:{serving.port}/ in a browser. Ctrl-C stops the app.")
            server.run(list({listener, for_participants}))
        site.jobs.stop_all()
        for file in site.rescue_decisions(Path()):
            tell(f"Your decisions are saved as {file}. To go on, put it into your folder as review.csv.")


def build_app(site: Site, study_only: bool, private_host: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for screen in (study,) if study_only else (compare, runs, audits, inspections, searches, trends, study, results):
        app.include_router(screen.router)
    if study_only:

        @app.get("/")
        def home(request: Request) -> Response:
            return RedirectResponse(f"/study?{request.url.query}".removesuffix("?"))  # with the person's id

    def refusal(request: Request, message: str, status: int) -> Response:
        """A page for a person. The app's own scripts, which ask for no page, show the message themselves."""
        if "text/html" in request.headers.get("Accept", ""):
            return page("error.html", status, message=message)
        return JSONResponse({"detail": message}, status)

    def refused(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            message = "There is no such page." if error.detail == "Not Found" else error.detail
            return refusal(request, message, error.status_code)
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            return refusal(request, f"The app cannot use that {first['loc'][-1]}. {first['msg']}.", 422)
        return refusal(request, site.for_the_page(str(error)), 400)

    for kind in (HTTPException, RequestValidationError, DiscodError):
        app.add_exception_handler(kind, refused)

    @app.middleware("http")
    async def guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site's page must not work the app, by a form or by a name that it points at this machine."""
        is_renamed = private_host and request.url.hostname not in (private_host, "localhost", "127.0.0.1", "::1")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        # Over plain HTTP on a network, browsers send an Origin and no Sec-Fetch headers.
        origin = request.headers.get("Origin")
        is_foreign |= origin is not None and origin.partition("://")[2] != request.headers.get("Host")
        is_visit = request.method == "GET" and request.headers.get("Sec-Fetch-Mode") == "navigate"
        if is_renamed or (is_foreign and not is_visit):
            return refusal(request, "The app answers only its own pages.", 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    return app


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DiscodError(f"Cannot listen on {host}, port {port}: choose another port (--port).") from error


def open_saved(site: Site, run: Path) -> str:
    """The address of a saved result. It comes from the folder, so it outlasts a restart."""
    folder = run.parent if run.is_file() else run
    key = hashlib.sha256(bytes(folder.resolve())).hexdigest()[:16]
    found = load(run if run.suffix == ".json" else folder, verify=False)
    if isinstance(found, Audit):
        site.audits[key] = AuditView(found, folder)
        return f"/audits/{key}"
    if isinstance(found, Inspection):
        site.inspections[key] = InspectionView(found, folder)
        return f"/inspections/{key}"
    if isinstance(found, Matches):
        site.searches[key] = SearchView(found, ListedFiles(found))
        return f"/searches/{key}"
    if isinstance(found, Trend):
        site.trends[key] = found, ListedFiles(found)
        return f"/trends/{key}"
    site.runs[key] = RunView(found, folder)
    return f"/runs/{key}"
