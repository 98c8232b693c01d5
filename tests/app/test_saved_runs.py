"""Saved comparisons and audits, in the app and as reports, in Chromium."""

import csv
import io
import os
import re
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, ImageFilter
from playwright.sync_api import expect

import discod

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[1] / "promises" / "format-1"


@pytest.fixture(scope="module")
def drift(shared, tmp_path_factory):
    """Forty scenes against forty others, of which ten are blurred."""
    folder = tmp_path_factory.mktemp("drift")
    photos = [file for scene in ("forest", "sea") for file in sorted((shared / "scenes" / scene).iterdir())[:40]]
    today = photos[1::2]
    for position in range(0, 40, 4):
        Image.open(today[position]).filter(ImageFilter.GaussianBlur(3)).save(blurred := folder / f"soft{position}.jpg")
        today[position] = blurred
    discod.compare({"before": photos[::2], "today": today}).save(folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def audit(shared, tmp_path_factory):
    """A model that calls every second sea a forest if it is blurred; and two seas that are labelled as forests."""
    folder, rows = tmp_path_factory.mktemp("audit"), []
    for scene in ("forest", "sea"):
        for number, photo in enumerate(sorted((shared / "scenes" / scene).iterdir())[:40]):
            rows.append({"path": photo, "label": scene, "prediction": scene})
            if scene == "sea" and number % 2 and number < 28:
                Image.open(photo).filter(ImageFilter.GaussianBlur(2)).save(path := folder / f"soft{number}.jpg")
                rows[-1] |= {"path": path, "prediction": "forest"}
    rows[-1]["label"] = rows[-2]["label"] = "forest"
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    discod.audit(folder / "table.csv").save(folder / "audit")
    return folder / "audit"


def test_a_change_shows_only_its_images_and_all_can_be_paged(drift, serving, visit, tmp_path, check_layout):
    with serving(tmp_path, drift) as server:
        page = visit(server.url)
        page.get_by_role("link", name="Only in today: blurry").click()
        expect(page.locator("#images h2").first).to_have_text("today: the 10 of 40 that show it")
        names = page.locator("#images section").first.locator(".tile")
        assert sorted(names.all_inner_texts()) == sorted(f"soft{number}.jpg" for number in range(0, 40, 4))
        assert page.locator(".map .lit").count() == 10
        expect(page.locator(".pager")).to_have_count(0)
        check_layout(page, "run")
        page.set_viewport_size({"width": 390, "height": 700})
        page.get_by_role("link", name="All images, by score").click()
        expect(page.locator("#images h2").first).to_contain_text("all 40")
        addresses = "tiles => tiles.map(tile => tile.querySelector('img').src)"
        seen = names.evaluate_all(addresses)
        for number in (2, 3, 4):
            page.get_by_role("link", name="Next").click()
            expect(page.locator(".pager span")).to_have_text(f"Page {number} of 4")
            expect(names.first).to_be_in_viewport()
            page.keyboard.press("Tab")
            expect(names.first).to_be_focused()
            seen += names.evaluate_all(addresses)
        assert len(set(seen)) == 40
    with serving(tmp_path, drift, port=server.port):
        page.reload()
        expect(page.locator(".pager span")).to_have_text("Page 4 of 4")
        page.get_by_label("Try your own word").fill("a forest")
        page.keyboard.press("Enter")
        expect(page.locator("#finding")).to_contain_text('Check "a forest": does not hold')
        assert page.locator(".map .lit").count() > 30 and not discod.load(drift).checks


def test_photos_that_have_moved_are_explained(serving, visit, folder_of, tmp_path):
    discod.compare(folder_of("a", "red", "star"), folder_of("b", "red", "circle")).save(tmp_path / "run")
    with serving(tmp_path, tmp_path / "run") as server:
        (tmp_path / "a").rename(tmp_path / "elsewhere")
        page = visit(server.url)
        page.get_by_role("link", name="Only in a: star").click()
        expect(page.locator("#images .missing")).to_have_text([re.compile("has been moved")] * 5)
        expect(page.locator("#images .tile img")).to_have_count(5)


def test_an_inspections_copies_are_kept_or_dropped_and_it_is_searched(
    serving, visit, folder_of, tmp_path, check_layout
):
    star, folder = folder_of("data/train/star", "red", "star", 1) / "0.png", tmp_path / "inspection"
    shutil.copy(star, folder_of("data/test/star", "blue", "square", 1) / "again.png")
    folder_of("data/train/circle", "green", "circle", 1)
    discod.inspect(tmp_path / "data", sample=0).save(folder)
    (leak,) = discod.load(folder).leaks
    with serving(tmp_path, folder) as server:
        page = visit(server.url)
        expect(page.locator("#images .card img")).to_have_count(2)
        assert Path(leak.path).name not in page.request.get(f"{page.url}/clean.csv").text()
        page.get_by_role("button", name="Keep").first.dblclick()
        expect(page.locator("[aria-pressed=true]")).to_have_text("Keep")
        page.reload()
        expect(page.locator("[aria-pressed=true]")).to_have_text("Keep")
        check_layout(page, "inspection")
        assert Path(leak.path).name in page.request.get(f"{page.url}/clean.csv").text()
        assert Path(leak.path).name in (folder / "clean.csv").read_text()
        expect(page.locator("#warning")).to_contain_text("1 leak stays")
        with zipfile.ZipFile(io.BytesIO(page.request.get(f"{page.url}/cleaned.zip").body())) as archive:
            assert f"cleaned/{Path(leak.path).relative_to(tmp_path / 'data').as_posix()}" in archive.namelist()
        page.get_by_label("Relabel as").first.select_option(index=1)
        expect(page.locator("[aria-pressed=true]")).to_have_count(0)
        assert pd.read_csv(folder / "review.csv").decision.tolist() == ["relabel"]
        page.get_by_role("button", name="Keep").first.click()
        expect(page.locator("[aria-pressed=true]")).to_have_text("Keep")

        page.get_by_label("Search the images").fill("square")
        page.keyboard.press("Enter")
        expect(page.locator("#images .tile").first).to_have_text("test/star/0.png")
        page.get_by_role("button", name="Wrong").first.click()
        expect(page.locator("#images .tile").last).to_have_text("test/star/0.png")
        expect(page.locator("[aria-pressed=true]")).to_have_text("Wrong")
        check_layout(page, "search")
        page.locator("#images .tile").last.click()
        page.get_by_role("button", name="More like this").click()
        expect(page.locator("#images .tile").first).to_have_text("test/star/0.png")
    (row,) = pd.read_csv(folder / "review.csv").itertuples()
    assert ((folder / row.path).resolve(), row.decision) == (Path(leak.path).resolve(), "keep")


def test_a_trends_chart_leads_to_each_periods_pictures(serving, visit, tmp_path, check_layout):
    trend = discod.load(RELEASED.parent / "trend-1")
    with serving(tmp_path, RELEASED.parent / "trend-1") as server:
        page = visit(server.url)
        expect(page.locator("#period")).to_have_text(trend.changes[0].since)
        check_layout(page, "trend")
        page.locator(".shares rect").first.click()
        expect(page.locator("#period")).to_have_text(trend.periods[0])
        own = round(trend.changes[0].shares[0] * trend.image_counts[0])
        expect(page.locator("#images h2")).to_have_text([f"With it: {own}", f"Without: {trend.image_counts[0] - own}"])
        page.go_back()
        expect(page.locator("#period")).to_have_text(trend.changes[0].since)


def test_an_audits_biases_and_suspects(audit, serving, visit, tmp_path, check_layout):
    table = (audit.parent / "table.csv").read_bytes()
    with serving(tmp_path, audit) as server:
        page = visit(server.url)
        expect(page.locator("#images h2").first).to_have_text("Called forest: 14")
        assert all(
            name.startswith("soft") for name in page.locator("#images section").first.locator(".tile").all_inner_texts()
        )
        check_layout(page, "audit")
        page.get_by_role("link", name="Labels to review").click()
        for card, name in ((0, "Accept"), (1, "Accept"), (1, "Reject")):
            button = page.locator("#suspects .card").nth(card).get_by_role("button", name=name)
            button.click()
            expect(button).to_have_attribute("aria-pressed", "true")
        page.reload()
        expect(page.locator("#suspects [aria-pressed=true]")).to_have_text(["Accept", "Reject"])
        check_layout(page, "suspects")
    rows = list(csv.DictReader((audit / "review.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["label"], row["suggested"], row["decision"]) for row in rows] == [
        ("forest", "sea", "accept"),
        ("forest", "sea", "reject"),
    ]
    assert (audit.parent / "table.csv").read_bytes() == table and (audit / rows[0]["path"]).is_file()


@pytest.fixture(params=["comparison", "audit", "diffusion"])
def report(request, tmp_path, shapes_folder, folder_of):
    if request.param != "diffusion":
        return request.getfixturevalue({"comparison": "drift"}.get(request.param, "audit")) / "report.html"
    discod.compare(folder_of("a", "red", "star"), folder_of("b", "red", "circle")).save(run := tmp_path / "run")
    discod.draw(run, "{a}", diffusion=shapes_folder, count=6)
    return run / "report.html"


def test_a_report_on_a_phone_enlarged_and_in_print(report, visit, check_layout, request):
    page, name = visit(report.as_uri(), java_script_enabled=False), request.node.callspec.id
    assert "<script" not in report.read_text()
    check_layout(page, f"report-{name}")
    page.set_viewport_size({"width": 390, "height": 800})
    shots = page.locator(".shot img:visible")
    assert min(shots.evaluate_all("images => images.map(image => image.width)")) >= 80
    assert set(shots.evaluate_all("images => images.map(image => getComputedStyle(image).objectFit)")) == {"contain"}
    for width in (390, None):
        page.locator(".shot").first.click() if width else page.mouse.click(200, 400)
        assert (shots.first.bounding_box()["width"] == 390) == bool(width)
    for key, is_large in (("Enter", True), ("Escape", False)):
        page.locator(".shot button").first.press(key)
        assert (shots.first.bounding_box()["width"] == 390) == is_large
    assert page.locator("#groups").evaluate_all("tables => tables.every(table => table.scrollWidth < 390 - 30)")

    page.emulate_media(media="print", color_scheme="dark")
    page.set_viewport_size({"width": 718, "height": 1000})  # A4, within its margins
    drawn = page.locator(".meter i, .track > *")
    assert set(drawn.evaluate_all("bars => bars.map(bar => getComputedStyle(bar).printColorAdjust)")) == {"exact"}
    assert page.locator("table, details p:not(.files p)").evaluate_all(
        "parts => parts.every(part => part.checkVisibility() && part.getBoundingClientRect().right <= 718)"
    )
    assert set(page.locator("h2, h3").evaluate_all("all => all.map(one => getComputedStyle(one).breakAfter)")) == {
        "avoid"
    }
    if name == "audit":
        expect(page.locator("figcaption", has_text="looks like").first).to_contain_text(".jpg")
    if folder := os.environ.get("DISCOD_SCREENSHOTS"):
        page.pdf(path=Path(folder) / f"report-{name}.pdf", format="A4", margin=dict.fromkeys(("left", "right"), "1cm"))
