"""The app's answers, with no browser."""

import html
import io
import os
import re
import shutil
import time
import zipfile
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import discod
from discod.app.server import build_app, open_saved
from discod.app.site import Models, Site
from discod.app.study import responses
from discod.app.study_pairs import offer, offered
from discod.results.inspection.decisions import Decisions
from discod.settings import DEFAULT_MODEL, EncoderOptions

STORED = Path(__file__).parents[1] / "promises"
HOME = "http://127.0.0.1"


@pytest.fixture
def site(tmp_path):
    return Site(Models(EncoderOptions(DEFAULT_MODEL, "auto", "auto"), None, None), tmp_path / "app", tmp_path / "study")


@pytest.fixture
def client(site):
    return TestClient(build_app(site, False, "127.0.0.1"), HOME, headers={"Accept": "text/html"})


def upload(client, folder):
    key = client.post("/sets").json()["id"]
    for file in folder.iterdir():
        client.put(f"/sets/{key}/files", params={"name": file.name}, content=file.read_bytes()).raise_for_status()
    return key


def unique(folder):
    """With bytes that no other test has put in the cache."""
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes() + b"uploaded")
    return folder


def finished(client, address, **body):
    """The address of the page that a job ends at."""
    job = client.post(address, json=body).json()["job"]
    while not (state := client.get(f"/jobs/{job}").json())["location"]:
        assert not state["error"]
        time.sleep(0.05)
    return state["location"]


def test_an_upload_leaves_nothing_in_the_cache(client, folder_of):
    sets = [upload(client, unique(folder_of(shape, "red", shape, 3))) for shape in ("star", "circle")]
    run = finished(client, "/compare", sets=sets)
    assert 'Check "round"' in html.unescape(client.get(finished(client, f"{run}/checks", text="round")).text)
    assert client.get(f"{run}/pictures/0/0/heat", params={"focus": "shared-1"}).is_success
    assert "mine" in client.get(finished(client, "/inspections", uploads=sets[0], name="mine")).text
    cached = b"".join(file.read_bytes() for file in Path(os.environ["DISCOD_CACHE"]).glob("*.sqlite"))
    saved = discod.load(client.app.state.site.folder / run.rpartition("/")[2])
    assert cached and not any(image.sha256.encode() in cached for found in saved.sets for image in found.images)


def test_a_set_against_itself_has_no_distinct_concept(client, folder_of):
    stars = folder_of("stars", "yellow", "star", 6)
    page = client.get(finished(client, "/compare", sets=[upload(client, stars), upload(client, stars)])).text
    assert page.count("nothing found") == 2 and "No difference found" in page and "in A:" not in page


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("format-1/run", "all 12, by score"),
        ("format-1/large-run", "all 120"),
        ("format-1/audit", "Called square"),
        ("f542834/run", "that show it"),
        ("f542834/inspection", "again.jpg"),
        ("f542834/audit", "Called heart"),
        ("trend-1", "With it"),
        ("matches-1", "Search of pictures"),
    ],
)
def test_what_a_release_saved_opens(site, client, tmp_path, name, text):
    address = open_saved(site, shutil.copytree(STORED, tmp_path / "stored") / name)
    assert text in client.get(address).text and client.get(f"{address}/report.html").is_success


def test_only_the_apps_own_pages_work_it(client):
    assert client.post("/sets", headers={"Origin": HOME}).is_success
    origins = ({"Origin": origin} for origin in ("http://elsewhere.example", "http://127.0.0.1:1", "null"))
    for headers in ({"Host": "elsewhere.example"}, {"Sec-Fetch-Site": "cross-site"}, *origins):
        assert client.post("/sets", headers=headers).status_code == 403
    assert client.get("/static/..%2fserver.py").status_code == 404


@pytest.mark.parametrize(
    ("address", "cause"), [("runs/old", "gone"), ("nowhere", "no such page"), ("trends/x?number=one", "number")]
)
def test_no_error_is_raw_json(client, address, cause):
    assert cause in client.get(address).text.partition('id="error"')[2]


def test_an_inspection_is_searched_and_marks_rank_it_again(site, client, folder_of, tmp_path):
    for colour, shape in (("red", "star"), ("red", "circle")):
        folder_of(f"data/{shape}", colour, shape, 3)
    discod.inspect(tmp_path / "data", sample=0).save(tmp_path / "saved")
    home = open_saved(site, tmp_path / "saved")

    def ranked(**query):
        page = client.get(finished(client, f"{home}/searches", **query)).text
        return re.findall(r'title="(\w+)/(\d)\.png"', page)

    assert "Search the images" in client.get(home).text and "More like this" in client.get(f"{home}/images/0").text
    assert [shape for shape, _ in ranked(text="star")] == ["star"] * 3 + ["circle"] * 3
    assert ranked(text="star", unlike="3")[-1] == ("star", "0")
    assert [shape for shape, _ in ranked(like="0")[:3]] == ["circle"] * 3
    for like in ("99", "x"):
        assert client.post(f"{home}/searches", json={"like": like}).is_client_error


def test_an_upload_keeps_its_names_and_its_decisions_outlast_the_app(site, client, folder_of, tmp_path):
    folder = folder_of("stars", "red", "star", 3)
    shutil.copy(folder / "0.png", folder / "10:30.png")
    home = finished(client, "/inspections", uploads=upload(client, folder), name="stars")
    (view,) = site.inspections.values()
    row = [Path(image.path).name for image in view.found.images].index("10:30.png")
    client.post(f"{home}/rows/{view.choices.review.keys[row]}", json={"decision": "keep"}).raise_for_status()
    assert '"10:30.png"' in client.get(f"{home}/clean.csv").text
    (rescued,) = site.rescue_decisions(tmp_path)
    shutil.copy(rescued, folder / "review.csv")
    assert Decisions(discod.inspect(folder, sample=0), folder).made() == {row: ("keep", None)}


def failure(client, files, name):
    key = client.post("/sets").json()["id"]
    for path, content in files.items():
        client.put(f"/sets/{key}/files", params={"name": path, "unread": True}, content=content)
    job = client.post("/inspections", json={"uploads": key, "name": name}).json()["job"]
    while not (state := client.get(f"/jobs/{job}").json())["error"]:
        assert not state["location"]
        time.sleep(0.05)
    assert key not in state["error"]
    return state["error"]


def test_a_wrong_upload_is_called_by_its_own_name(client, folder_of):
    assert "holiday" in failure(client, {"a.jpg": b"no picture", "b.jpg": b"none"}, "holiday")
    assert "run discod in a terminal" in failure(client, {"table.csv": b"x,y\n1,2\n"}, "table.csv")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.write(folder_of("stars", "red", "star", 1) / "0.png", "0.png")
        archive.filelist[0].flag_bits |= 1
    assert "needs a password" in failure(client, {"locked.zip": file.getvalue()}, "locked.zip")


def test_a_person_keeps_their_id_and_finishes_a_pair_that_was_withdrawn(site, client, folder_of):
    offer(site.answers, discod.compare(*(folder_of(shape, "yellow", shape) for shape in ("star", "triangle"))), {})
    ((key, pair),) = offered(site.answers).items()
    person = TestClient(build_app(site, True, None), HOME)
    (who,) = set(re.findall(r"\?who=(\w+)", person.get("/?person=anna").text))
    assert who not in person.get("/?person=ben").text
    person.post(f"/study/{key}/written?who={who}", json=dict.fromkeys(("shared", "a", "b"), "mine")).raise_for_status()
    for _ in range(2):
        client.post(f"/results/{key}/withdrawal").raise_for_status()
    assert "Save my answers" in person.get("/?person=anna").text and "not begun" in person.get("/?person=ben").text
    person.post(f"/study/{key}/ratings?who={who}", json=[[True, 5]] * len(pair.concepts)).raise_for_status()
    assert "Your answers are saved" in person.get("/?person=anna").text and len(responses(site.answers / key)) == 1
