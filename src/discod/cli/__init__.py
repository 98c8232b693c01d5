"""The `discod` command. A command imports the library only when it is chosen, so that `--help` is instant."""

import atexit
import gc
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import version
from typing import Annotated, Any

import typer

from discod.cli import analysis, bench, calibrate, diffusion, doctor, tools, web
from discod.cli.commands import as_command
from discod.cli.console import WarningHandler
from discod.cli.statuses import WithStatuses, explain

# Imports and the phrases make many objects and little garbage. Python's default of 700 costs a tenth of a short run.
_COLLECT_AFTER = 50_000
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}

_BY_JOB: dict[str, list[Callable[..., None]]] = {
    "Compare sets and watch for drift": [analysis.compare, analysis.trend, tools.reference],
    "Search": [analysis.find, tools.locate],
    "Check a data set or a classifier": [analysis.inspect, analysis.clean, analysis.audit, tools.classify],
    "Draw with a diffusion model": [
        diffusion.refine,
        diffusion.draw,
        diffusion.attend,
        diffusion.edit,
        diffusion.personalize,
    ],
    "Try it, look through results, and measure": [
        tools.example,
        web.app,
        doctor.doctor,
        calibrate.calibrate,
        bench.bench,
    ],
}
_FUNCTIONS = {function.__name__: function for functions in _BY_JOB.values() for function in functions}


class _LazyCommands(Mapping[str, Any]):
    """Each command is built when it is asked for, since its flags come from a module that is slow to import."""

    def __getitem__(self, name: str) -> Any:
        function, single = _FUNCTIONS[name], typer.Typer(name=name, no_args_is_help=name == "bench", **_PLAIN)
        for inner in bench.BENCHMARKS if name == "bench" else [function]:
            single.command()(as_command(inner))
        if name == "bench":
            single.callback()(function)
        return typer.main.get_command(single)

    def __iter__(self) -> Iterator[str]:
        return iter(_FUNCTIONS)

    def __len__(self) -> int:
        return len(_FUNCTIONS)


class _Commands(WithStatuses):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands()  # type: ignore[assignment]

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_FUNCTIONS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, functions in _BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl([(function.__name__.ljust(11), function.__doc__) for function in functions])


app = typer.Typer(cls=_Commands, no_args_is_help=True, **_PLAIN)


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
    atexit.register(gc.freeze)  # or Python spends half a second at exit searching torch's objects for garbage
    logging.getLogger("discod").handlers = [WarningHandler()]
    # The hub client logs every retry, and discod already reports a failed download in one line.
    logging.getLogger("huggingface_hub.utils._http").setLevel(logging.ERROR)
    try:
        app(prog_name="discod")
    except Exception as error:
        sys.exit(explain(error))
