"""What both tabs need to call the library from Gradio."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr

from discod.app.examples import Examples
from discod.app.session import Models, Session
from discod.errors import DiscodError
from discod.progress import Progress

# One queue for all work: the models carry hooks that two threads must not share.
ONE_AT_A_TIME: dict[str, Any] = {"concurrency_id": "models", "api_visibility": "private"}


@dataclass
class Site:
    """What all sessions share."""

    models: Models
    folder: Path  # temporary, for uploads and results
    answers: Path
    examples: Examples
    studied: dict[str, Session] = field(default_factory=dict)


def refusal(message: str) -> gr.Error:
    return gr.Error(html.escape(message), print_exception=False)


@contextmanager
def reporting(bar: gr.Progress) -> Iterator[Progress]:
    try:
        yield lambda stage, done, total: bar((done, total), desc=stage)
    except DiscodError as error:
        raise refusal(str(error)) from error
