"""Say what sets of images share and what sets each apart. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from discod.errors import DiscodError
from discod.settings import EditSettings, LoraSettings, PezSettings, RefineSettings

if TYPE_CHECKING:
    from discod.api.attend import attend
    from discod.api.audit import audit
    from discod.api.classify import classify
    from discod.api.clean import clean
    from discod.api.compare import compare
    from discod.api.draw import draw
    from discod.api.edit import edit
    from discod.api.find import find
    from discod.api.inspect import inspect
    from discod.api.load import load
    from discod.api.locate import locate
    from discod.api.personalize import personalize
    from discod.api.reference import save_reference
    from discod.api.refine import refine
    from discod.api.trend import trend
    from discod.cleaning.result import Cleaning
    from discod.results.audit.result import Audit
    from discod.results.comparison.diffusion_record import Refinement
    from discod.results.comparison.record import Concept
    from discod.results.comparison.result import Comparison
    from discod.results.inspection.result import Inspection
    from discod.results.matches.result import Matches
    from discod.results.trend.result import Trend

__all__ = [
    "Audit",
    "Cleaning",
    "Comparison",
    "Concept",
    "DiscodError",
    "EditSettings",
    "Inspection",
    "LoraSettings",
    "Matches",
    "PezSettings",
    "RefineSettings",
    "Refinement",
    "Trend",
    "attend",
    "audit",
    "classify",
    "clean",
    "compare",
    "draw",
    "edit",
    "find",
    "inspect",
    "load",
    "locate",
    "personalize",
    "refine",
    "save_reference",
    "trend",
]

_MODULES = {
    "Audit": "results.audit.result",
    "Cleaning": "cleaning.result",
    "Comparison": "results.comparison.result",
    "Concept": "results.comparison.record",
    "Inspection": "results.inspection.result",
    "Matches": "results.matches.result",
    "Refinement": "results.comparison.diffusion_record",
    "Trend": "results.trend.result",
    "save_reference": "api.reference",
}


def __getattr__(name: str) -> Any:
    """Import a name on its first use, so that `import discod` and `discod --help` stay instant."""
    if name not in __all__:
        raise AttributeError(f"module 'discod' has no attribute {name!r}")
    return getattr(import_module(f"discod.{_MODULES.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
