"""The app as a person uses it, in Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.slow

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs the program chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory, shapes_folder):
    folder = tmp_path_factory.mktemp("app")
    (folder / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "discod", "app", "--port", str(port), "--diffusion", shapes_folder]
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(f"http://127.0.0.1:{port}" in line for line in process.stderr)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}", folder=folder, port=port)
        finally:
            process.terminate()
    assert not list((folder / "tmp").glob("discod-app-*"))


@pytest.fixture
def page(chromium, server):
    context, outside = chromium.new_context(viewport={"width": 1280, "height": 900}), []
    context.route(
        lambda url: not url.startswith(server.url), lambda route: (outside.append(route.request.url), route.abort())
    )
    page = context.new_page()
    page.goto(server.url)
    yield page
    context.close()
    assert outside == []


def check_layout(page, name):
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        if folder := os.environ.get("DISCOD_SCREENSHOTS"):
            page.wait_for_timeout(1000)
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)


def test_uploads_are_compared_explored_drawn_and_downloaded(page, folder_of, tmp_path):
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Add images to both sets")).to_be_visible()
    first, second = folder_of("first", "red", "star"), folder_of("second", "red", "triangle")
    (first / "notes.png").write_text("no picture")
    for name, folder in zip("AB", (first, second), strict=True):
        page.locator(f"#set-{name} input[type=file]").set_input_files(sorted(folder.iterdir()))
        expect(page.locator(f"#set-{name} .file-preview")).to_be_visible()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.locator("#summary b")).to_have_text(["red", "star", "triangle"])
    expect(page.locator("#summary")).to_contain_text("Skipped notes.png")

    expect(page.locator("#heat img")).to_have_count(4)
    page.get_by_text("Only B: triangle").click()
    expect(page.locator("#images .caption-label")).to_contain_text(["B:"] * 4)

    page.get_by_label("Try your own word").fill("<i>a star</i>")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Yours: <i>a star</i>")).to_be_visible()
    assert "holds. It is seen in A" in page.get_by_label("What the sets say").input_value()

    page.get_by_role("button", name="Draw the concepts").click()
    expect(page.locator("#drawn img")).to_have_count(12)
    check_layout(page, "compare")
    with page.expect_download() as download:
        page.get_by_text("Download the report").click()
    report = Path(download.value.path()).read_text()
    assert "&lt;i&gt;a star&lt;/i&gt;" in report
    assert "the photo of {shared}" in report

    page.get_by_role("button", name="Offer these sets").click()
    expect(page.get_by_text("as Pair 1")).to_be_visible()
    page.get_by_role("tab", name="Study").click()
    expect(page.get_by_role("radio", name="Pair 1")).to_be_visible()


def test_an_example_needs_one_click(page):
    page.get_by_text("Red and blue squares").click()
    expect(page.locator("#summary b")).to_have_text(["square", "red", "blue"])


def test_the_study_is_blind_first_and_tallies_everyone(page, server):
    page.get_by_role("tab", name="Study").click()
    for match, rating in (("Yes", "5"), ("No", "2")):
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_label("What sets B apart?").first).to_be_editable()
        expect(page.locator("#rate-a")).to_be_hidden()
        for question, text in (("the sets share", "yellow"), ("A apart", "stars"), ("B apart", "three corners")):
            page.get_by_label(question).first.fill(text)
        page.get_by_role("button", name="Show the concepts").click()
        expect(page.locator("#rate-b img")).to_have_count(4)
        expect(page.get_by_label("What sets B apart?").first).to_be_disabled()
        for name in ("shared", "a", "b"):
            for choice in (match, rating):
                page.locator(f"#rate-{name}").get_by_role("radio", name=choice, exact=True).check()
        check_layout(page, "study")
        page.get_by_role("button", name="Save my answers").click()
        expect(page.locator("#tally")).to_contain_text("Thank you")
    expect(page.locator("#tally tr").nth(2).locator("td")).to_have_text(["star", "2", "0.50", "0.62"])
    check_layout(page, "tally")
    saved = [json.loads(path.read_text()) for path in server.folder.glob("study/*/*.json")]
    assert [response["answers"][2]["written"] for response in saved] == ["three corners"] * 2


def test_only_uploads_and_results_are_served(page, server):
    (example,) = server.folder.glob("tmp/discod-app-*/example1-a1.png")
    assert page.request.get(f"{server.url}/gradio_api/file={example}").status == 200
    for private in (server.folder / "private.txt", server.folder / "tmp" / "private.txt"):
        private.write_text("private")
        assert page.request.get(f"{server.url}/gradio_api/file={private}").status == 403


def test_a_port_in_use_is_named(server):
    done = subprocess.run([sys.executable, "-m", "discod", "app", "--port", str(server.port)], capture_output=True)
    assert (done.returncode, b"choose another port" in done.stderr, b"Traceback" in done.stderr) == (2, True, False)
