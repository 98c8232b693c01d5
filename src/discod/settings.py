"""Settings that users choose, checked before any work starts."""

import math
from dataclasses import dataclass
from numbers import Integral

from discod.errors import DiscodError

DEFAULT_MODEL = "google/siglip-base-patch16-224"


@dataclass(frozen=True)
class PezSettings:
    """The settings of `method="pez"`. The defaults are the paper's, where it gives them."""

    steps: int = 1000
    learning_rate: float = 0.1
    tokens: int = 2
    regulariser: float = 0.1
    templates: tuple[str, ...] = ("{shared} {distinct}",)

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= 1_000_000:
            raise DiscodError(f"PEZ takes 1 to 1,000,000 steps, not {self.steps}.")
        if not 1 <= self.tokens <= 32:
            raise DiscodError(f"A concept has 1 to 32 tokens, not {self.tokens}.")
        if not 0 < self.learning_rate < math.inf:
            raise DiscodError(f"The learning rate must be above 0, not {self.learning_rate}.")
        if not 0 <= self.regulariser < math.inf:
            raise DiscodError(f"The regulariser's weight must be 0 or more, not {self.regulariser}.")
        if isinstance(self.templates, str) or not self.templates:
            raise DiscodError("PEZ's templates are a list of one or more texts.")
        for template in self.templates:
            if "{shared}" not in template or "{distinct}" not in template:
                raise DiscodError(f"The template {template!r} needs both {{shared}} and {{distinct}}.")


def check_method(method: str, pez: PezSettings | None) -> None:
    if method not in ("search", "pez"):
        raise DiscodError(f"Unknown method {method!r}: use search or pez.")
    if pez and method != "pez":
        raise DiscodError("PEZ's settings were given, but the method is search: choose the method pez.")


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or seed < 0:
        raise DiscodError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
