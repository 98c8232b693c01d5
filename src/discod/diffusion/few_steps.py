"""Models that were distilled to draw in a few steps, such as Turbo and Lightning."""

import json
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from discod.errors import DiscodError

_NAMED = re.compile(r"turbo|lightning|hyper[-_ ]?(sd|xl)|(?<![a-z])(lcm|dmd2?)(?![a-z])")
_STEPS = re.compile(r"(?<![\d.])([1-9]|1[0-6])[-_ ]?steps?(?![a-z])")
_USUAL_STEPS = 4


def title_of(name: str, stated: str) -> str:
    """Return what a model is called, and what its file calls itself, without its owner's or its folder's name."""
    return f"{PurePath(name.partition('@')[0]).name} {stated}".strip()


def sampling_in(folder: Path) -> dict[str, Any]:
    """Return a model's own settings for drawing, if it has any."""
    path = folder / "sampling.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else {}


def few_steps(name: str, scheduler: Mapping[str, Any], sampling: Mapping[str, Any]) -> int | None:
    """How many steps such a model takes, or None for an ordinary one.

    Its weights do not say. So its name must, or its scheduler: Euler steps from the last noise level, on noise.
    """
    name, kind = name.casefold(), scheduler.get("_class_name", "")
    spacing, prediction = scheduler.get("timestep_spacing"), scheduler.get("prediction_type", "epsilon")
    is_set_up = kind in ("LCMScheduler", "TCDScheduler") or (
        kind.startswith("Euler") and (spacing, prediction) == ("trailing", "epsilon")
    )
    if sampling.get("distilled") is False or not (is_set_up or _NAMED.search(name)):
        return None
    if re.search(r"(?<![a-z])x0(?!\d)", name):
        raise DiscodError(f"{name} predicts the clean picture (x0); use its version for 2 or more steps.")
    return int(stated[1]) if (stated := _STEPS.search(name)) else _USUAL_STEPS


def few_step_scheduler(scheduler: Any) -> Any:
    """One that starts from the last noise level, as these models were trained to."""
    from diffusers import EulerDiscreteScheduler

    if type(scheduler).__name__ in ("LCMScheduler", "TCDScheduler") or scheduler.config.timestep_spacing == "trailing":
        return scheduler
    return EulerDiscreteScheduler.from_config(scheduler.config, timestep_spacing="trailing")
