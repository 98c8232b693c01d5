"""The one exception that callers need to catch."""


class DiscodError(Exception):
    """A problem that the user can mend; the message names its cause in one line."""
