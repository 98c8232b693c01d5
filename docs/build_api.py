"""Write docs/api.md from the public names' signatures and docstrings: python docs/build_api.py"""

import dataclasses
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_type_hints

import discod
from discod.options import Flag

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API reference

*Made from the docstrings by `docs/build_api.py`.* Most keywords are also flags: `only_words` is `--only-words`, and a
repeated flag is a list. Input that cannot be used raises `DiscodError`, whose message names the cause."""


def helps(owner: Any) -> dict[str, str]:
    """Return the help of each parameter or field that is also a flag."""
    hints = get_type_hints(owner, include_extras=True).items()
    return {name: flag.help for name, hint in hints for flag in getattr(hint, "__metadata__", ()) if type(flag) is Flag}


def signature(function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return function.__name__ + str(inspect.Signature(bare))


def call(function: Callable[..., Any], common: set[tuple[str, str]]) -> Iterator[str]:
    text, _, arguments = str(inspect.getdoc(function)).partition("\n\nRaises:")[0].partition("\n\nArgs:\n")
    described = [line.strip().split(": ", 1) for line in arguments.replace("\n" + " " * 8, " ").splitlines()]
    own = {name: text for name, text in helps(function).items() if (name, text) not in common} | dict(described)
    yield from (f"### {function.__name__}", f"`{signature(function)}`", text)
    if own:
        yield "\n".join(f"- `{name}`: {own[name]}" for name in inspect.signature(function).parameters if name in own)


def result(kind: Any) -> Iterator[str]:
    fields = [f"`{field.name}`" for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    yield from (f"### {kind.__name__}", f"{inspect.getdoc(kind)} Fields: {', '.join(fields)}.")
    methods = [method for name in ("save", "to_pandas", "gate") if (method := getattr(kind, name, None))]
    if methods:
        yield "\n".join(f"- `{signature(one)}`: {str(inspect.getdoc(one)).splitlines()[0]}" for one in methods)


def settings(kind: Any) -> Iterator[str]:
    texts = helps(kind)
    yield from (f"### {kind.__name__}", str(inspect.getdoc(kind)))
    yield "\n".join(
        f"- `{field.name}={field.default!r}`" + (f": {texts[field.name]}" if field.name in texts else "")
        for field in dataclasses.fields(kind)
    )


def page() -> str:
    """Return the reference as Markdown."""
    public = [getattr(discod, name) for name in discod.__all__]
    calls, classes = list(filter(inspect.isfunction, public)), list(filter(dataclasses.is_dataclass, public))
    uses = Counter(entry for function in calls for entry in helps(function).items())
    common = {entry for entry, count in uses.items() if count > 1}
    parts = [HEAD, "## Calls", *(part for function in calls for part in call(function, common))]
    parts += ["## Common keywords", "\n".join(f"- `{name}`: {text}" for name, text in sorted(common))]
    for heading, section in (("Results", result), ("Settings", settings)):
        chosen = [kind for kind in classes if kind.__name__.endswith("Settings") == (section is settings)]
        parts += [f"## {heading}", *(part for kind in chosen for part in section(kind))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
