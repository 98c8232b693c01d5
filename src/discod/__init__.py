"""Say what sets of images share and what sets each apart. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from discod.bias.results import Audit
from discod.concepts import Comparison, Concept
from discod.diffusion.records import Refinement
from discod.errors import DiscodError
from discod.settings import EditSettings, LoraSettings, PezSettings, RefineSettings

if TYPE_CHECKING:
    from discod.attending import attend
    from discod.auditing import audit
    from discod.classifying import classify
    from discod.comparing import compare
    from discod.drawing import draw
    from discod.editing import edit
    from discod.locating import locate
    from discod.personalizing import personalize
    from discod.refining import refine
    from discod.runs import load

__all__ = [
    "Audit",
    "Comparison",
    "Concept",
    "DiscodError",
    "EditSettings",
    "LoraSettings",
    "PezSettings",
    "RefineSettings",
    "Refinement",
    "attend",
    "audit",
    "classify",
    "compare",
    "draw",
    "edit",
    "load",
    "locate",
    "personalize",
    "refine",
]

# Imported on first use, so that `import discod` and `discod --help` stay instant.
_HOMES = {
    "audit": "auditing",
    "classify": "classifying",
    "compare": "comparing",
    "load": "runs",
    "locate": "locating",
    "refine": "refining",
    "draw": "drawing",
    "attend": "attending",
    "edit": "editing",
    "personalize": "personalizing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'discod' has no attribute {name!r}")
    return getattr(import_module(f"discod.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
