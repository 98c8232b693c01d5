"""The `discod` command. Its modules import the library inside each command, so that `--help` loads no torch."""

import gc
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from discod.cli import applications, audit, bench, calibrate, compare, diffusion, doctor, inspect, trend, web
from discod.cli.console import WarningHandler
from discod.cli.statuses import Commands, explain

# Imports and the phrases make many objects and little garbage. Python's default of 700 costs a tenth of a short run.
_COLLECT_AFTER = 50_000

app = typer.Typer(
    cls=Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(compare.compare)
app.command()(compare.reference)
app.command()(compare.example)
app.command()(compare.locate)
app.command()(inspect.inspect)
app.command()(trend.trend)
app.command()(audit.audit)
app.command()(audit.classify)
app.command()(diffusion.refine)
app.command()(diffusion.draw)
app.command()(diffusion.attend)
app.command()(applications.edit)
app.command()(applications.personalize)
app.command()(calibrate.calibrate)
app.command()(doctor.doctor)
app.command("app")(web.serve)
app.add_typer(bench.app, name="bench")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("discod"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Say what sets of images share and what sets each apart."""


def main() -> None:
    gc.set_threshold(_COLLECT_AFTER)
    logging.getLogger("discod").handlers = [WarningHandler()]
    # The hub client logs every retry, and discod already reports a failed download in one line.
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)
    try:
        app(prog_name="discod")
    except Exception as error:
        sys.exit(explain(error))
