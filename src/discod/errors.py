"""The one exception that callers need to catch."""

from collections.abc import Iterator
from contextlib import contextmanager


class DiscodError(Exception):
    """A problem that the user can mend; the message names its cause in one line."""


@contextmanager
def short_of_memory(advice: str) -> Iterator[None]:
    """Turns a GPU's running out of memory into one line. Torch raises it as a RuntimeError, whatever the device."""
    try:
        yield
    except RuntimeError as error:
        if "out of memory" not in str(error).lower():
            raise
        raise DiscodError(f"The GPU ran out of memory. Try {advice}.") from error
