"""Claims about accuracy, each with its least figure: `pytest benchmarks/claims`. They take about 15 minutes."""

from tests.api.conftest import *  # noqa: F403
from tests.conftest import *  # noqa: F403
