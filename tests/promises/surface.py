"""The public surface as lines of text. A release's lines are kept in a file, and none of them may be lost."""

import dataclasses
import inspect
import json
import typing

import pandas as pd
import typer

import discod
from discod.cli import app

# Small runs of every command that prints JSON, in a folder that holds a copy of the format 1 fixtures.
SHAPES = "--diffusion models/shapes"
JSON_COMMANDS = [
    "compare pictures/stars pictures/triangles --check star",
    "audit audited.csv --class square --class star",
    "classify audit audited.csv",
    "locate pictures/stars/0.jpg star",
    f"refine run {SHAPES} --steps 1 --synthetic-images 1 --overwrite",
    "draw run 'a {shared} heart' --count 1 --steps 2",
    "attend run --count 1",
    "edit run --prompt 'a blue heart' --to 'a {shared} heart' --steps 2",
    "personalize pictures/triangles --subject sks --captions-only",
    "bench pairs pairs.jsonl --null-trials 1",
    f"bench edit {SHAPES} --edits 1",
    f"bench personalize {SHAPES} --seeds 1 --steps 1 --pez-steps 1",
]


def python_surface():
    for name in discod.__all__:
        yield f"name {name}"
        value = getattr(discod, name)
        yield from _fields(value, name) if inspect.isclass(value) else _parameters(value, name)


def _parameters(function, name):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "" if parameter.kind == parameter.KEYWORD_ONLY else f" at {position}"
        yield f"parameter {name}({parameter.name}){place}"
        if parameter.default is not parameter.empty:
            yield f"optional {name}({parameter.name})"
    yield from _fields(typing.get_type_hints(function, localns={"pd": pd}).get("return"), f"{name}()")


def _fields(annotation, path):
    """Fields are named by the way to them, as the names of the classes on the way are private."""
    for inner in typing.get_args(annotation):
        yield from _fields(inner, path)
    if not dataclasses.is_dataclass(annotation):
        return
    hints = typing.get_type_hints(annotation)
    for position, field in enumerate(dataclasses.fields(annotation)):
        if not field.name.startswith("_"):
            yield f"field {path}.{field.name}"
            if path.endswith("Settings"):  # results are never constructed by users
                yield f"parameter {path}({field.name}) at {position}"
                if inspect.signature(annotation).parameters[field.name].default is not inspect.Parameter.empty:
                    yield f"optional {path}({field.name})"
            yield from _fields(hints[field.name], f"{path}.{field.name}")
    for name, _ in inspect.getmembers(annotation, inspect.isdatadescriptor):  # a field may become a property
        if not name.startswith("_"):
            yield f"field {path}.{name}"
    for name, method in inspect.getmembers(annotation, inspect.isfunction):
        if not name.startswith("_"):
            yield from _parameters(method, f"{path}.{name}")


def command_surface(command=None, path="discod"):
    command = command or typer.main.get_command(app)
    yield f"command {path}"
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    yield from (f"argument {path} {position}" for position in range(len(arguments)))
    for option in (parameter for parameter in command.params if parameter not in arguments):
        yield from (f"flag {path} {flag}" for flag in (*option.opts, *option.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from command_surface(inner, f"{path} {name}")


def command_name(line):
    return " ".join(line.split()[: 2 if line.startswith("bench") else 1])


def json_surface(line, output):
    def keys(value, path):
        if isinstance(value, list):
            for entry in value:
                yield from keys(entry, path)
        elif isinstance(value, dict):
            yield from (f"json {command_name(line)}: {path}.{key}" for key in value)
            for key, entry in value.items():
                if key not in ("scores", "sources", "captions"):  # these are keyed by what a run finds
                    yield from keys(entry, f"{path}.{key}")

    return set(keys(json.loads(output), ""))
