"""`discod app`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from discod.cli import options
from discod.cli.console import tell
from discod.errors import DiscodError
from discod.settings import DEFAULT_MODEL


def serve(
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 7860,
    host: Annotated[str, Option(help="The address to listen on. The app has no log-in.")] = "127.0.0.1",
    answers: Annotated[Path, Option(metavar="FOLDER", help="Where the study's answers are saved.")] = Path("study"),
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Compare sets in a web browser, and run the paper's study with people."""
    if not find_spec("gradio"):
        raise DiscodError("This needs the app extra: pip install 'discod[app]'")

    from discod.app.server import run_server
    from discod.app.session import Models

    run_server(Models(encoder, device, precision, diffusion, base), answers.expanduser(), host, port, tell)
