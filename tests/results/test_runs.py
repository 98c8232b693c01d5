import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.parser import HTMLParser

import pytest

import discod


@pytest.fixture
def result(folder_of):
    return discod.compare(folder_of("work/a", "red", "star"), folder_of("work/b", "red", "circle"), check="round")


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page.read_text(encoding="utf-8"))
    return found


def test_a_run_loads_whole_and_can_be_moved(result, tmp_path, caplog):
    result.save(tmp_path / "work/run")
    assert discod.load(tmp_path / "work/run") == result
    assert str(tmp_path) not in (tmp_path / "work/run/concepts.json").read_text()
    moved = discod.load(shutil.move(tmp_path / "work", tmp_path / "moved") / "run")
    assert moved.sets[0].images[0].path == str(tmp_path / "moved/a/0.png") and not caplog.text


def test_changed_and_missing_images_are_noticed(result, tmp_path, caplog):
    result.save(tmp_path / "run")
    (tmp_path / "work/a/0.png").unlink()
    shutil.copy(tmp_path / "work/b/0.png", tmp_path / "work/a/1.png")
    discod.load(tmp_path / "run").save(tmp_path / "again")
    assert "2 of its images" in caplog.text
    assert "1.png: missing or changed" in (tmp_path / "again/report.html").read_text(encoding="utf-8")


def test_images_in_memory_travel_with_the_run(shapes, tmp_path, caplog):
    discod.compare(shapes("red", "star"), shapes("red", "circle")).save(tmp_path / "first")
    discod.load(tmp_path / "first").save(tmp_path / "second")
    shutil.rmtree(tmp_path / "first")
    assert discod.load(tmp_path / "second").sets[1].images[0].path.startswith(str(tmp_path / "second/images"))
    assert not caplog.text


def test_an_earlier_run_is_replaced_only_when_asked(result, tmp_path):
    replace(result, seed=7).save(tmp_path)
    with pytest.raises(discod.DiscodError, match="already exists"):
        result.save(tmp_path)
    assert discod.load(tmp_path).seed == 7
    result.save(tmp_path, overwrite=True)
    assert discod.load(tmp_path) == result


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 2}, "format 2"), ({"kind": "audit"}, "not a saved"), ({"sets": [{}]}, "sets.0.name")],
)
def test_an_unusable_record_names_the_cause(result, tmp_path, change, cause):
    result.save(tmp_path)
    record = tmp_path / "concepts.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(discod.DiscodError, match=cause):
        discod.load(tmp_path)


def test_the_report_stands_alone_and_thumbnails_are_optional(result, tmp_path):
    result.save(tmp_path / "with")
    result.save(tmp_path / "without", thumbnails=False)
    links = [
        attributes[key]
        for _, attributes in tags(tmp_path / "with/report.html")
        for key in ("src", "href")
        if key in attributes
    ]
    assert {link.split(";")[0] for link in links if not link.startswith("#")} == {"data:image/jpeg"}
    assert "img" not in {tag for tag, _ in tags(tmp_path / "without/report.html")}


def test_users_text_stays_text(folder_of, tmp_path):
    a = folder_of("<script>x", "red", "star")
    (a / "0.png").rename(a / '"><marquee>.png')
    (a / "1.png").rename(a / os.fsdecode(b"latin-\xe9.png"))
    (a / "<blink>.jpg").touch()
    result = discod.compare(a, folder_of("b", "red", "circle"), check="<video>")
    result.save(tmp_path / "run")
    assert not {"script", "marquee", "blink", "video"} & {tag for tag, _ in tags(tmp_path / "run/report.html")}
    assert discod.load(tmp_path / "run") == result


def test_a_very_thin_picture_is_in_the_report(shapes, tmp_path):
    strip = shapes("red", "star", 1)[0].resize((20_000, 10))
    discod.compare([strip], shapes("red", "triangle")).save(tmp_path)
    assert "missing or changed" not in (tmp_path / "report.html").read_text()


def test_a_fault_in_the_report_is_a_crash_and_loses_nothing(folder_of, tmp_path, monkeypatch, command):
    monkeypatch.setattr("discod.results.page.data_url", lambda *_: 1 / 0)
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "triangle"), "-o", tmp_path)
    assert done.returncode == 70 and discod.load(tmp_path).verdict == "different"


def test_of_two_runs_saved_at_once_one_is_refused(shapes, tmp_path):
    results = [discod.compare(shapes("red", "star"), shapes("red", shape)) for shape in ("triangle", "circle")]
    with ThreadPoolExecutor(2) as threads:
        errors = [saving.exception() for saving in [threads.submit(result.save, tmp_path) for result in results]]
    assert sorted(type(error).__name__ for error in errors) == ["DiscodError", "NoneType"]
    assert discod.load(tmp_path).sets[1].distinct == results[errors.index(None)].sets[1].distinct
    assert len(list((tmp_path / "images").iterdir())) == 10


@pytest.mark.parametrize(
    "kept", [lambda sets: [], lambda sets: sets[:1], lambda sets: [sets[0], sets[1] | {"telling": [99]}]]
)
def test_a_record_whose_sets_do_not_hold_is_refused(shapes, tmp_path, kept):
    discod.compare(shapes("red", "star"), shapes("red", "triangle")).save(tmp_path)
    fields = json.loads((tmp_path / "concepts.json").read_text())
    (tmp_path / "concepts.json").write_text(json.dumps(fields | {"sets": kept(fields["sets"])}))
    with pytest.raises(discod.DiscodError, match="is damaged"):
        discod.load(tmp_path)
