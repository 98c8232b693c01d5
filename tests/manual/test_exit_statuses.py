"""The statuses of docs/exit-statuses.md. The examples cover 0 and 1."""

import os
import subprocess
import sys
from functools import wraps

import pytest
import typer

import discod


def fail_with(monkeypatch, error):
    @wraps(discod.compare)  # the command takes its flags from the call
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(discod, "compare", fail)


@pytest.mark.parametrize("error", [ZeroDivisionError("planted"), EOFError("planted"), OSError("planted")], ids=repr)
def test_a_crash_is_not_drift_and_says_how_to_report_it(command, monkeypatch, error):
    fail_with(monkeypatch, error)
    done = command("compare", "a", "b", "--fail-if-different", "--json")
    *traceback, advice = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (70, "")
    assert (traceback[0], traceback[-1]) == ("Traceback (most recent call last):", f"{type(error).__name__}: planted")
    assert "bug in discod" in advice and "report it" in advice


@pytest.mark.parametrize("arguments", [["missing", "absent"], ["a", "b", "--no-such-option"]])
def test_a_mistake_exits_2_with_no_traceback(command, arguments):
    done = command("compare", *arguments, "--fail-if-different")
    assert done.returncode == 2 and "Error" in done.stderr and "Traceback" not in done.stderr


def test_ctrl_c_exits_130(command, monkeypatch):
    fail_with(monkeypatch, KeyboardInterrupt())
    done = command("compare", "a", "b", "--fail-if-different")
    assert (done.returncode, done.stderr) == (130, "")


def test_answering_no_exits_130(command, monkeypatch):
    fail_with(monkeypatch, typer.Abort())
    assert command("compare", "a", "b").returncode == 130


def test_a_closed_pipe_exits_141():
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as closed:
        arguments = [sys.executable, "-m", "discod", "compare", "--help"]
        done = subprocess.run(arguments, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (141, "")
