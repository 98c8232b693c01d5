"""The Compare page and the study as a person uses them, in Chromium."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

GREY_ANIMALS, LANDSCAPES = "Animals, in colour and in grey", "Animals and landscapes"


@pytest.fixture(scope="module")
def server(chromium, serving, tmp_path_factory, shapes_folder):
    with serving(tmp_path_factory.mktemp("app"), "--diffusion", shapes_folder) as running:
        yield running


@pytest.fixture
def page(visit, server):
    return visit(server.url)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload(page, name, files, count):
    page.locator(f"#set-{name} input[multiple]").set_input_files(files)
    expect(page.locator(f"#set-{name} .count")).to_have_text(f"{count} images")


def headlines(page):
    return page.locator("#summary b")


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return Path(download.value.path()).read_text(encoding="utf-8-sig")


def test_uploads_are_compared_explored_drawn_and_downloaded(page, folder_of, check_layout):
    press(page, "Compare")
    expect(page.locator("#status")).to_contain_text("Add images to two sets")
    for name, shape in zip("AB", ("star", "triangle"), strict=True):
        upload(page, name, sorted(folder_of(shape, "red", shape).iterdir()), 5)
    press(page, "Compare")
    expect(headlines(page)).to_have_text(["red", "star", "triangle"])
    expect(page.locator("#summary")).to_contain_text("In 5 of 5 photos of A and none of B")

    page.get_by_role("link", name="Only in B: triangle").click()
    expect(page.locator("#images h2")).to_have_text(["B: the 5 of 5 that show it", "A, to compare: all 5, by score"])
    assert (page.locator(".map circle").count(), page.locator(".map .lit").count()) == (10, 5)
    listed = list(csv.DictReader(io.StringIO(downloaded(page, "Download the list of files"))))
    assert [(row["set"], row["shows"]) for row in listed] == [("B", "True")] * 5 + [("A", "False")] * 5
    assert {row["file"] for row in listed} == {f"{number}.png" for number in range(5)}

    page.get_by_label("Try your own word").fill("<i>a star</i>")
    page.keyboard.press("Enter")
    expect(page.locator("#finding")).to_contain_text('Check "<i>a star</i>": ')
    expect(page.locator("#finding")).to_be_in_viewport()
    press(page, "Draw the concepts")
    expect(page.locator("#drawn img")).to_have_count(12)
    check_layout(page, "drawn")
    report = downloaded(page, "Download the report")
    assert "&lt;i&gt;a star&lt;/i&gt;" in report and "the photo of {shared}" in report
    page.get_by_role("link", name="Yours:").click()
    press(page, "Remove this word")
    expect(page.get_by_role("link", name="Yours:")).to_have_count(0)
    page.get_by_label("Try your own word").fill("a star")
    page.keyboard.press("Enter")
    expect(page.locator("#finding")).to_contain_text('Check "a star": holds. It is seen in 5 of 5 photos of A')


def test_a_result_outlasts_a_reload_the_study_page_and_a_wrong_file(page, folder_of, tmp_path):
    for day, shape in (("day1", "star"), ("day2", "triangle")):
        folder_of(f"days/{day}", "yellow", shape, 3)
    page.locator("#set-A input[webkitdirectory]").set_input_files(tmp_path / "days")
    expect(page.locator("#set-A .count")).to_have_text("6 images")
    page.reload()
    (note := tmp_path / "note.txt").write_text("no picture")
    page.locator("#set-B input[multiple]").set_input_files(note)
    expect(page.locator("#set-B .refused li")).to_have_count(1)
    upload(page, "B", sorted(folder_of("circles", "yellow", "circle").iterdir()), 5)
    expect(page.locator("#set-B .refused li")).to_have_count(0)
    press(page, "Compare")
    page.locator("#summary a", has_text="Only in B").click()
    expect(page.locator("#finding")).to_contain_text("circle")
    listed = csv.DictReader(io.StringIO(downloaded(page, "Download the list of files")))
    assert {row["file"] for row in listed if row["set"] == "days"} == {
        f"day{n}/{m}.png" for n in (1, 2) for m in range(3)
    }

    def go(name):
        page.get_by_role("link", name=name, exact=True).click()

    for leave in (page.reload, lambda: (go("Study"), page.go_back()), lambda: (go("Study"), go("Compare"))):
        leave()
        expect(page.locator("#finding")).to_contain_text("circle")
        expect(page.locator("#sets .count")).to_have_text(["6 images", "5 images"])
    page.locator("#set-A input[multiple]").set_input_files(note)
    expect(page.locator("#set-A .refused li")).to_contain_text("note.txt")
    expect(page.locator("#finding")).to_contain_text("circle")


def test_slow_work_shows_progress(page, folder_of, tmp_path):
    press(page, LANDSCAPES)
    expect(headlines(page)).to_have_count(3)
    held = []
    page.route(re.compile("/heat|/files"), lambda route: held.append(route))
    page.locator("#images .tile").first.click()
    expect(page.locator("dialog progress")).to_be_visible()
    page.keyboard.press("Escape")
    archive = shutil.make_archive(tmp_path / "zipped", "zip", folder_of("circles", "red", "circle"))
    page.locator("#set-A input[multiple]").set_input_files(archive)
    expect(page.locator("#set-A .count")).to_have_text("Sending zipped.zip")
    expect(page.locator("#set-A progress")).to_be_visible()
    for route in held:
        route.abort()


def test_a_dropped_folder_is_inspected(page, folder_of, tmp_path):
    star = folder_of("data/train/star", "red", "star", 1) / "0.png"
    folder_of("data/train/triangle", "yellow", "triangle", 1)
    shutil.copy(star, folder_of("data/test/star", "blue", "square", 1) / "again.png")
    page.get_by_role("link", name="Inspect").click()
    with page.expect_response("**/jobs/*"):
        page.locator("input[webkitdirectory]").set_input_files(tmp_path / "data")
    page.reload()
    expect(page.locator("h1")).to_have_text("Inspection of data")
    expect(page.locator("#images .tile")).to_have_text(["test/star/again.png", "train/star/0.png"])
    page.get_by_role("button", name="Keep").first.click()
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    for name in ("Download the decisions", "Download it as a table"):
        assert '"test/star/again.png"' in downloaded(page, name)


def test_an_example_and_an_enlarged_image(page, check_layout):
    press(page, LANDSCAPES)
    expect(headlines(page)).to_have_text(["outdoors?", "pet", "mountains"])
    expect(page.locator("#concepts .guess").first).to_contain_text("?")
    check_layout(page, "compare")
    page.locator("#images .tile", has_text="dog.png").click()
    expect(page.locator("dialog h3")).to_contain_text("dog.png")
    expect(page.locator("dialog #heat")).to_have_js_property("naturalWidth", 352)
    check_layout(page, "enlarged")
    press(page, "Close")
    page.locator(".map a").last.click()
    expect(page.locator("dialog")).to_be_visible()


def test_the_latest_request_wins_and_the_choices_match_it(page):
    press(page, GREY_ANIMALS)
    expect(page.locator("#status")).to_be_visible()
    press(page, LANDSCAPES)
    expect(headlines(page).last).to_have_text("mountains")
    expect(page.locator("#set-B .count")).to_have_text("5 images")
    for example, last in ((GREY_ANIMALS, "black-and-white"), (LANDSCAPES, "mountains")):
        press(page, example)
        expect(headlines(page).last).to_have_text(last)
        for title in page.locator("#concepts a").all_inner_texts():
            page.get_by_role("link", name=title, exact=True).click()
            expect(page.locator("#finding")).to_contain_text(title.partition(": ")[2].rstrip("?"))
    expect(page.locator("#status")).to_be_hidden()


def test_a_failure_clears_the_result_and_the_example_runs_again(page, tmp_path):
    press(page, LANDSCAPES)
    expect(headlines(page)).to_have_count(3)
    page.locator("#set-B").get_by_role("button", name="Clear").click()
    for name in ("holiday <b>.jpg", "essay.pdf"):
        (tmp_path / name).write_text("no picture")
    page.locator("#set-B input[multiple]").set_input_files([tmp_path / "holiday <b>.jpg", tmp_path / "essay.pdf"])
    expect(page.locator("#set-B .refused li")).to_contain_text(["holiday", "essay.pdf was left out"])
    assert "Add photos" in (said := page.locator("#set-B .refused").inner_text()) and "discod-app" not in said
    press(page, "Compare")
    expect(page.locator("#status")).to_contain_text("Add images")
    expect(page.locator("#result")).to_be_empty()
    press(page, LANDSCAPES)
    expect(headlines(page).last).to_have_text("mountains")


def test_folders_zips_and_more_files_are_added_to_three_sets(page, folder_of, tmp_path):
    stars, more = folder_of("stars", "red", "star"), folder_of("stars/more", "yellow", "star", 2)
    press(page, "Add a set")
    page.locator("#set-A input[webkitdirectory]").set_input_files(stars)
    expect(page.locator("#set-A .count")).to_have_text("7 images")
    upload(page, "B", shutil.make_archive(tmp_path / "zipped", "zip", folder_of("circles", "red", "circle")), 5)
    upload(page, "B", sorted(more.iterdir()), 7)
    assert page.locator("#set-B .previews img").count() == 7

    squares = folder_of("squares", "red", "square")
    session = page.context.new_cdp_session(page)  # a real drop of a folder, which no script can make
    place = page.locator("#set-C").bounding_box()
    for step in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(squares)], "dragOperationsMask": 1}
        session.send(
            "Input.dispatchDragEvent", {"type": step, "x": place["x"] + 20, "y": place["y"] + 20, "data": data}
        )
    expect(page.locator("#set-C .count")).to_have_text("5 images")
    press(page, "Compare")
    expect(headlines(page).last).to_have_text("square")


def test_a_phone_sees_its_uploads_and_the_progress(page, folder_of):
    page.set_viewport_size({"width": 390, "height": 700})
    for name, shape in zip("AB", ("star", "circle"), strict=True):
        upload(page, name, sorted(folder_of(shape, "blue", shape).iterdir()), 5)
    assert page.locator("#set-A .previews img").first.bounding_box()["width"] > 50
    press(page, "Compare")
    expect(page.locator("#status")).to_be_in_viewport()
    expect(headlines(page).first).to_be_in_viewport()


@pytest.mark.long
def test_the_study(page, visit, server, serving, folder_of, tmp_path, check_layout):
    for name, colour, shape in (("A", "yellow", "star"), ("B", "yellow", "triangle")):
        upload(page, name, sorted(folder_of(shape, colour, shape, 10).iterdir()), 10)
    press(page, "Compare")
    press(page, "Offer these sets in the study")
    link = page.locator("#link").inner_text()
    assert page.request.get(link).ok and page.request.get(link.replace("/study", "/results")).status == 404
    answers = {"What do the sets share?": "yellow", "What sets A apart?": "=stars", "What sets B apart?": "corners"}

    # Another start of the app, for participants alone.
    with serving(tmp_path, "--study-only", "--answers", server.folder / "study") as study:
        for match, rating in (("Yes", "5"), ("No", "2")):
            person = visit(study.url)
            assert person.locator("#set-A img").count() == 10 and "star" not in person.content().replace("start", "")
            for question, text in answers.items():
                person.get_by_label(question).fill(text)
            person.reload()
            expect(person.get_by_label("What sets B apart?")).to_have_value("corners")
            check_layout(person, "study-blind")
            press(person, "Show the concepts")
            expect(person.locator("#rate-b img")).to_have_count(4)
            for name in ("shared", "a", "b"):
                for choice in (match, rating):
                    person.locator(f"#rate-{name}").get_by_role("radio", name=choice, exact=True).check()
                person.reload()
            check_layout(person, "study-rating")
            address = person.locator("#turn").get_attribute("action")
            press(person, "Save my answers")
            expect(person.locator("h1")).to_have_text("Thank you")
            assert person.request.post(study.url + address, data=[[True, 1]] * 3).ok  # again, which changes nothing
            assert "lignment" not in person.content()
        assert {person.request.get(f"{study.url}/{name}").status for name in ("results", "compare")} == {404}

    page.reload()
    figures = ["star", "2", "0.50 (0.09 to 0.91)", "0.62 (0.14 to 0.94)"]
    expect(page.locator(".pair tr").nth(2).locator("td")).to_have_text(figures)
    check_layout(page, "results")
    assert '"star","2","0.5"' in downloaded(page, "Download the figures")
    assert downloaded(page, "Download every answer").count("'=stars") == 2
    assert [json.loads(path.read_text())["format"] for path in server.folder.glob("study/*/*.json")] == [1, 1]

    first = visit(f"{link}?person=anna@uni.edu")
    (second := first.context.new_page()).goto(f"{link}?person=P 4")
    for question, text in answers.items():
        first.get_by_label(question).fill(text)
    press(first, "Show the concepts")
    expect(first.locator("#rate-a")).to_contain_text("You wrote: =stars")
    second.reload()
    expect(second.get_by_label("What sets A apart?")).to_be_empty()

    press(page, "Withdraw this pair")
    expect(page.locator(".pair h3")).to_contain_text("no longer offered")
    second.reload()
    expect(second.locator("h1")).to_have_text("The study has not begun")


def test_sets_take_their_folders_names_and_back_and_an_example_lose_nothing(page, folder_of):
    for side, shape in zip("AB", ("star", "circle"), strict=True):
        page.locator(f"#set-{side} input[webkitdirectory]").set_input_files(folder_of(f"{shape}s", "green", shape))
        expect(page.locator(f"#set-{side} h3")).to_have_text(f"{shape}s")
    with page.expect_response("**/jobs/*"):
        press(page, "Compare")
    page.reload()
    expect(page.locator("#summary")).to_contain_text("In 5 of 5 photos of stars and none of circles")
    report = downloaded(page, "Download the report")
    assert all(text in report for text in ("stars/0.png", "circles/0.png", "Those of circles that come nearest"))

    upload(page, "A", sorted(folder_of("more", "red", "square", 2).iterdir()), 7)
    page.go_back()
    expect(headlines(page)).to_have_count(3)
    expect(page.locator("#sets .count")).to_have_text(["5 images"] * 2)
    page.once("dialog", lambda question: question.dismiss())
    press(page, LANDSCAPES)
    expect(page.locator("#sets h3")).to_have_text(["stars", "circles"])


def test_a_word_with_no_count_dims_no_dot_and_a_silent_app_is_forgiven(page):
    press(page, LANDSCAPES)
    page.get_by_role("link", name="Shared: outdoors?").click()
    expect(page.locator("#result")).to_contain_text("cannot be counted surely, so no dots are picked out")
    expect(page.locator(".map .lit")).to_have_count(12)
    page.route("**/runs/**", lambda route: route.abort(), times=1)
    page.get_by_role("link", name="landscapes: mountains").click()
    expect(page.locator("#status")).to_contain_text("does not answer")
    page.get_by_role("link", name="landscapes: mountains").click()
    expect(page.locator("#status")).to_be_hidden()


def test_a_port_in_use_is_named(server):
    done = subprocess.run([sys.executable, "-m", "discod", "app", "--port", str(server.port)], capture_output=True)
    assert (done.returncode, b"choose another port" in done.stderr, b"Traceback" in done.stderr) == (2, True, False)
