import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs the program chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def serving():
    """Runs `discod app` in a folder, on a free port."""

    @contextmanager
    def serve(folder, *arguments, port=0):
        (folder / "tmp").mkdir(exist_ok=True)
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "discod", "app", "--port", str(port), *map(str, arguments)]
        environment = os.environ | {"TMPDIR": str(folder / "tmp")}
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert f"http://127.0.0.1:{port}" in (line := process.stderr.readline()), line
                yield SimpleNamespace(url=f"http://127.0.0.1:{port}", folder=folder, port=port)
            finally:
                process.terminate()
                assert "Traceback" not in (said := process.stderr.read()), said
        assert process.returncode == 0 and not list((folder / "tmp").glob("discod-app-*"))

    return serve


@pytest.fixture
def visit(chromium):
    """Opens an address as a new person. No page may fail, or ask anything of another machine."""
    contexts, faults = [], []

    def visit(address, **options):
        contexts.append(chromium.new_context(viewport={"width": 1280, "height": 900}, **options))
        page = contexts[-1].new_page()
        ours = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
        page.on("response", lambda response: response.status < 500 or faults.append(response.url))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def check_layout():
    """Nothing sticks out at a phone's width or a desk's. DISCOD_SCREENSHOTS names a folder for pictures of both."""

    def check(page, name):
        for width, scheme in ((390, "dark"), (1280, "light")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if folder := os.environ.get("DISCOD_SCREENSHOTS"):
                page.wait_for_timeout(700)
                page.screenshot(
                    path=Path(folder) / f"{name}-{width}.png", full_page=not page.locator("dialog[open]").count()
                )

    return check
