import re
import shlex
from pathlib import Path

import pytest

from tests.promises import surface

# The changelog gives the upgrade step for four settings of stage 2. The two that followed them have moved up.
REMOVED = re.compile(
    r"([Ss]ettings[.(]|refine --)(shrink|distil|freedom|noisier)\b|RefineSettings\((decay|candidates)\) at"
)
LINES = {line for file in Path(__file__).parent.glob("surface-*.txt") for line in file.read_text().splitlines()}
RELEASED = {line for line in LINES if not REMOVED.search(line)}


def test_no_released_name_parameter_field_command_or_flag_is_lost():
    released = {line for line in RELEASED if not line.startswith("json")}
    assert "flag discod compare --fail-if-different" in released
    assert released - {*surface.python_surface(), *surface.command_surface()} == set()


def test_no_call_gains_a_required_parameter():
    def required(lines):
        named = {line.split()[1] for line in lines if line.startswith("parameter")}
        return named - {line.split()[1] for line in lines if line.startswith("optional")}

    def call(parameter):
        return parameter.rpartition("(")[0]

    calls = {call(line.split()[1]) for line in RELEASED if line.startswith("parameter")}
    assert {name for name in required([*surface.python_surface()]) if call(name) in calls} <= required(RELEASED)


def _by_role(keys):
    """Which baselines an audit scores is up to its options (see the changelog), and each has the same keys."""
    return {re.sub(r"(?<=\.methods\.)(?!model\b|discod\b)\w+", "baseline", key) for key in keys}


@pytest.mark.slow
@pytest.mark.parametrize("line", surface.JSON_COMMANDS, ids=surface.command_name)
def test_no_released_json_key_is_lost(line, stored, command, short_edit_benchmark):
    released = {key for key in RELEASED if key.startswith(f"json {surface.command_name(line)}:")}
    done = command(*shlex.split(line), "--json")
    assert done.returncode == 0, done.stderr
    assert released
    assert _by_role(released) - _by_role(surface.json_surface(line, done.stdout)) == set()
