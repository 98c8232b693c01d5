"""Commands whose flags come from the library's own signatures, so that each option is declared once."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typer

import discod
from discod.cli.console import progress_bars
from discod.options import Flag
from discod.settings import preset_settings

_Parameter = inspect.Parameter


@dataclass(frozen=True)
class Call:
    """A public call, with the keywords that the user's flags give it."""

    function: Callable[..., Any]
    keywords: dict[str, Any]

    def __call__(self, *arguments: Any, **more: Any) -> Any:
        if "progress" not in inspect.signature(self.function).parameters:
            return self.function(*arguments, **self.keywords, **more)
        with progress_bars() as progress:
            return self.function(*arguments, **self.keywords, **more, progress=progress)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Return a function with the flat signature that Typer reads. `function` may have these kinds of parameter:

    - `Annotated[Call, "compare"]` gets the flags of that public call.
    - A dataclass, such as `PezSettings`, gets a flag for each field that has a `Flag`.
    - A type with a `Flag` is one flag.
    - Any other is left to Typer.
    """
    parameters: list[_Parameter] = []
    builders = dict(_builders(function, parameters, is_command=True))

    def command(**given: Any) -> None:
        function(**{name: build(given) for name, build in builders.items()})

    parameters.sort(key=lambda parameter: parameter.default is not _Parameter.empty)
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    return command


def _builders(
    function: Callable[..., Any], parameters: list[_Parameter], is_command: bool
) -> Iterator[tuple[str, Callable[[Mapping[str, Any]], Any]]]:
    """Add the function's flags to `parameters`, and yield how each of its arguments is made from their values."""
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in inspect.signature(function).parameters.items():
        hint, default = hints[name], parameter.default
        if get_origin(hint) is Annotated and get_args(hint)[0] is Call:
            called = getattr(discod, get_args(hint)[1])
            yield name, partial(_call, called, dict(_builders(called, parameters, is_command=False)))
        elif settings := _settings_in(hint):
            flagged = {key: of for key, of in get_type_hints(settings, include_extras=True).items() if _flag_of(of)}
            parameters += [_flag(key, of, None, getattr(settings, key)) for key, of in flagged.items()]
            yield name, partial(_settings, settings, list(flagged), is_optional=type(None) in get_args(hint))
        elif _flag_of(hint):
            is_shown = default is _Parameter.empty or isinstance(default, str | int | float)
            parameters.append(_flag(name, hint, default if is_shown else None))
            yield name, partial(_value, name, default)
        elif is_command:
            parameters.append(parameter.replace(kind=_Parameter.KEYWORD_ONLY, annotation=hint))
            yield name, partial(_value, name, default)


def _value(name: str, default: Any, given: Mapping[str, Any]) -> Any:
    return default if given[name] is None else given[name]


def _call(function: Callable[..., Any], builders: Mapping[str, Any], given: Mapping[str, Any]) -> Call:
    return Call(function, {name: build(given) for name, build in builders.items()})


def _settings(kind: type, names: list[str], given: Mapping[str, Any], is_optional: bool) -> Any:
    """Return the preset's settings with the user's changes; or None if there are none, and None may be given."""
    changes = {name: tuple(value) if isinstance(value := given[name], list) else value for name in names}
    changes = {name: value for name, value in changes.items() if value is not None}
    if is_optional and not changes:
        return None
    return dataclasses.replace(preset_settings(kind, given.get("preset", "default")), **changes)


def _settings_in(hint: Any) -> type | None:
    return next(
        (kind for kind in (hint, *get_args(hint)) if isinstance(kind, type) and dataclasses.is_dataclass(kind)), None
    )


def _flag_of(hint: Any) -> Flag | None:
    return next((part for part in getattr(hint, "__metadata__", ()) if isinstance(part, Flag)), None)


def _flag(name: str, hint: Any, default: Any, usual: Any = None) -> _Parameter:
    """Return Typer's parameter for a flag. `usual` is the value that holds without it, if `default` does not say."""
    flag, wide = _flag_of(hint), get_args(hint)[0]
    assert flag
    kinds = get_args(wide) or (wide,)
    kind: Any = list[str] if flag.repeats else next((kind for kind in (bool, int, float, Path) if kind in kinds), str)
    spelt = name.replace("_", "-")
    is_on = default is True or usual is True
    names = flag.names or (f"--{spelt}/--no-{spelt}" if is_on else f"--{spelt}",)
    text = flag.help + (" May be repeated." if flag.repeats else "")
    if usual not in (None, True, False):
        text += f"  [default: {usual[0] if isinstance(usual, tuple) else usual}]"
    option = typer.Option(*names, help=text, metavar=flag.metavar)
    annotation = Annotated[kind | None if default is None else kind, option]  # type: ignore[valid-type]
    return _Parameter(name, _Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
