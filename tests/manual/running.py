"""Running an example as a reader would, on stand-in data."""

import ast
import json
import os
import re
import socket
import subprocess
import sys
import urllib.request
from itertools import pairwise
from pathlib import Path

from tests.manual.pages import ROOT, commands_in
from tests.manual.stand_ins import StandIns

INSTALLERS = {"pip", "pipx", "uv", "sudo", "apt-get"}
# A later option replaces an earlier one, so these cut a benchmark down whatever the page gives.
SHORTER = {"pairs": "--steps 1 --null-trials 1"}


def run_shell(code, fixture):
    """Returns what each line printed. Plain `discod` lines run in this process, where the model is already loaded."""
    commands, stand_ins = commands_in(code), StandIns(fixture, code)
    assert not INSTALLERS & {words[0] for words in commands}, "Mark the lines that install packages as not run."
    needs_shell = any(re.search(r"[|;&$<>]", word) for words in commands for word in words)
    if needs_shell or {words[0] for words in commands} - {"discod", "pytest"}:
        stand_ins.provide([name for words in commands for name in _inputs(words)])
        return [_run_program(["bash", "-euo", "pipefail", "-c", code])]
    printed = []
    for words in commands:
        stand_ins.provide(_inputs(words))
        if words[0] == "pytest":  # which must not start these tests again
            printed.append(_run_program([*words, "--collect-only", "-n0", "tests/manual/test_dev.py"], ROOT))
        elif words[1] == "app":
            printed.append(_open_app(words))
        else:
            printed.append(_run_command(words[1:], fixture))
    return printed


def _inputs(words):
    """The words that may name an input: all but the subcommand and the output."""
    return [word for before, word in pairwise(words) if before not in ("discod", "-o", "--output")]


def _run_command(arguments, fixture):
    if arguments[0] == "bench":
        arguments += SHORTER.get(arguments[1], "").split()
    done = fixture("command")(*arguments)
    assert done.returncode == any(map(_fails_on_drift, arguments)), done.stderr  # the stand-in sets do differ
    assert done.stdout or "-o" in arguments
    if "-o" in arguments:
        assert Path(arguments[arguments.index("-o") + 1]).exists()
    if "--json" in arguments:
        assert isinstance(json.loads(done.stdout), dict)
    return done.stdout


def _fails_on_drift(argument):
    return argument in ("--fail-if-different", "--fail-above")


def _environment():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def _run_program(words, folder=None):
    done = subprocess.run(words, cwd=folder, env=_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _open_app(words):
    """Start the app on a free port, read its page and stop it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*words, "--port", str(port)], env=_environment(), stderr=subprocess.PIPE, text=True) as app:
        try:
            assert any(address in line for line in app.stderr)
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
                page = response.read().decode()
        finally:
            app.terminate()
    assert "· discod</title>" in page
    assert app.returncode == 0
    return page


def run_python(code, fixture):
    """Returns the example's variables. An expression must equal its comment, if the comment is a literal."""
    stand_ins, lines = StandIns(fixture, code), code.splitlines()
    variables = stand_ins.variables()
    for statement in ast.parse(code).body:
        if ".save(" not in ast.unparse(statement):  # there, the path is an output
            constants = (node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
            stand_ins.provide([value for value in constants if isinstance(value, str)])
        if not isinstance(statement, ast.Expr):
            exec(ast.unparse(statement), variables)
            continue
        value = eval(ast.unparse(statement), variables)
        try:
            promised = ast.literal_eval(lines[statement.end_lineno - 1].partition("  # ")[2])
        except (SyntaxError, ValueError):
            continue
        assert value == promised, f"The value is {value!r}, and the page says {promised!r}."
    return variables
