"""`discod app`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from discod import options
from discod.cli.console import tell
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL, EncoderOptions


def app(
    run: Annotated[
        Path | None, Argument(help="A saved comparison, inspection, trend, audit or search to look through.")
    ] = None,
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 7860,
    host: Annotated[str, Option(help="The address to listen on. The app has no log-in.")] = "127.0.0.1",
    answers: Annotated[Path, Option(metavar="FOLDER", help="Where the study's answers are saved.")] = Path("study"),
    study_only: Annotated[bool, Option("--study-only", help="Serve the participants' page and nothing else.")] = False,
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Compare, inspect and look through results in a web browser, and run the paper's study with people."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise DiscodError("This needs the app extra: pip install 'discod[app]'")

    from discod.app.server import Serving, run_server
    from discod.app.site import Models

    serving = Serving(host, port, answers.expanduser(), run.expanduser() if run else None, study_only)
    run_server(Models(EncoderOptions(encoder, device, precision), diffusion, base), serving, tell)
