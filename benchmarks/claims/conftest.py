"""Claims about accuracy, each with its least figure: `pytest benchmarks/claims`. They take about 15 minutes."""

import pytest

from tests.api.conftest import *  # noqa: F403
from tests.conftest import *  # noqa: F403


@pytest.fixture(scope="session")
def few_templates():
    """The claims are of the product as it is, with all its templates."""
