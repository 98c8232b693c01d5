"""Where `./dev` takes torch from. A stand-in for Python logs each `pip install` and installs nothing."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON = """
if [[ $2 == venv ]]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python"; exit; fi
case "$*" in *--no-index*) source=disk ;; *--index-url*) source=cpu_index ;; *) source=usual_index ;; esac
echo $source >>asked
[[ "$WORKING usual_index" == *$source* ]]
"""


@pytest.mark.parametrize(
    ("system", "has_gpu", "working", "asked"),
    [
        ("Linux", False, "disk cpu_index", "disk usual_index"),
        ("Linux", False, "cpu_index", "disk cpu_index usual_index"),
        ("Linux", False, "", "disk cpu_index usual_index"),
        ("Linux", True, "cpu_index", "usual_index"),
        ("Darwin", False, "cpu_index", "usual_index"),
    ],
)
def test_linux_with_no_gpu_asks_for_the_cpu_build_first(tmp_path, system, has_gpu, working, asked):
    for name in ("dev", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for name, script in {"python": PYTHON, "uname": f"echo {system}", "nvidia-smi": str(has_gpu).lower()}.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}")
        (tmp_path / name).chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHON": str(tmp_path / "python"), "WORKING": working}

    first, second = (
        subprocess.run([tmp_path / "dev", "echo", "ran"], env=os.environ | variables, capture_output=True, text=True)
        for _ in range(2)
    )
    assert (first.stdout, second.stdout, second.stderr) == ("ran\n", "ran\n", "")
    assert (tmp_path / "asked").read_text().split() == asked.split()
    assert ("Could not get torch's CPU build" in first.stderr) == (working == "")
