"""Serving the app: from a private temporary folder, and with no request to any other machine."""

import ipaddress
import signal
import socket
import tempfile
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles

from discod.app.audit_view import AuditView
from discod.app.routes import audits, compare, results, runs, study
from discod.app.run_view import RunView
from discod.app.site import Models, Site
from discod.diffusion.pipeline_files import find_pipeline
from discod.encoders.encoder_files import find_encoder_files
from discod.errors import DiscodError
from discod.files import require_free
from discod.settings import DEFAULT_MODEL
from discod.store import audits as stored_audits
from discod.store.runs import load

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Serving:
    host: str
    port: int
    answers: Path
    run: Path | None  # a saved comparison or audit to open
    study_only: bool


def run_server(models: Models, serving: Serving, tell: Callable[[str], None]) -> None:
    """Returns at Ctrl-C or SIGTERM, having deleted all uploads and results."""
    require_free(serving.answers, [], overwrite=False)
    if models.encoder.name != DEFAULT_MODEL:
        find_encoder_files(models.encoder.name)
    if models.diffusion:
        find_pipeline(models.diffusion, models.base)
    with tempfile.TemporaryDirectory(prefix="discod-app-") as folder, _listening(serving) as listener:
        site = Site(models, Path(folder), serving.answers)
        site.home = _opened(site, serving.run) if serving.run else None
        is_private = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        app = build_app(site, serving.study_only, serving.host if is_private else None)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            host = f"[{serving.host}]" if ":" in serving.host else serving.host
            tell(f"Open http://{host}:{serving.port}/ in a browser. Ctrl-C stops the app.")
            server.run([listener])
        site.jobs.stop_all()


def build_app(site: Site, study_only: bool, private_host: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = site
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for screen in (study,) if study_only else (compare, runs, audits, study, results):
        app.include_router(screen.router)
    if study_only:
        app.get("/")(lambda: RedirectResponse("/study"))

    @app.exception_handler(DiscodError)
    def refused(_: Request, error: DiscodError) -> Response:
        return JSONResponse({"detail": site.tidy(str(error))}, 400)

    @app.middleware("http")
    async def guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        """Another site's page must not work the app, by a form or by a name that it points at this machine."""
        is_renamed = private_host and request.url.hostname not in (private_host, "localhost", "127.0.0.1", "::1")
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if (
            is_renamed
            or (is_foreign and request.headers.get("Sec-Fetch-Mode") != "navigate")
            or (is_foreign and request.method != "GET")
        ):
            return JSONResponse({"detail": "The app answers only its own pages."}, 403)
        response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    return app


def _listening(serving: Serving) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in serving.host else socket.AF_INET
        return socket.create_server((serving.host, serving.port), family=family)
    except OSError as error:
        raise DiscodError(
            f"Cannot listen on {serving.host}, port {serving.port}: choose another port (--port)."
        ) from error


def _opened(site: Site, run: Path) -> str:
    """The address of a saved comparison or audit."""
    folder, key = run.parent if run.is_file() else run, uuid.uuid4().hex
    if (folder / stored_audits.RECORD).is_file() and run.name != "concepts.json":
        site.audits[key] = AuditView(stored_audits.read_audit(folder), folder)
        return f"/audits/{key}"
    site.runs[key] = RunView(load(folder, verify=False), folder)
    return f"/runs/{key}"
