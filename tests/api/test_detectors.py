import json
import random
import shutil

import pytest
from PIL import Image

import discod
from discod.evaluation.examples import draw_shape
from discod.inputs.detections import read_detections


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    """Each photo has a large star that is found, a small one that is missed, and a false box at its left edge."""
    folder, generator, truth, results = tmp_path_factory.mktemp("coco"), random.Random(0), [], []
    for number in range(20):
        photo = Image.new("RGB", (400, 400), "white")
        for box in ([140, 140, 120, 120], [190, 262, 16, 16]):
            photo.paste(draw_shape("red", "star", generator).resize(box[2:]), box[:2])
            truth.append({"id": len(truth), "image_id": number, "category_id": 7, "bbox": box})
        photo.save(folder / f"{number}.png")
        for box, score in (([142, 140, 120, 120], 0.9), ([0, 140, 120, 120], 0.8), ([190, 262, 16, 16], 0.1)):
            results.append({"image_id": number, "category_id": 7, "bbox": box, "score": score})
    images = [{"id": number, "file_name": f"{number}.png"} for number in range(20)]
    return folder, {"images": images, "categories": [{"id": 7, "name": "star"}], "annotations": truth}, results


def written(folder, truth, results):
    for name, content in (("instances.json", truth), ("results.json", results)):
        (folder / name).write_text(json.dumps(content))
    return folder / "instances.json", folder / "results.json"


@pytest.mark.slow
def test_the_missed_and_the_false_boxes_are_explained(coco, command, tmp_path):
    truth, results = written(*coco)
    said = " ".join(command("audit", truth, "--detections", results, "-o", tmp_path).stdout.split())
    assert "finds 20 of 40 true boxes, and 20 of its 40 detections are false" in said
    assert "are missed in 10 of 10 cases, against 0 of 10 elsewhere" in said
    audit = json.loads((tmp_path / "audit.json").read_text())
    assert [(bias["label"], bias["taken_for"]) for bias in audit["biases"]] == [
        ("small", "(missed)"),
        ("at the edge", "false"),
    ]
    assert audit["mistakes"]["bias"] == 40 and "data:image/jpeg" in (tmp_path / "report.html").read_text()
    assert discod.audit(truth, detections=results, min_score=0.05).methods["model"].average == 1
    assert command("audit", truth, "--detections", results, "--class", "star").returncode == 2


def test_a_second_box_is_false_and_one_on_a_crowd_is_neither(coco):
    folder, truth, results = coco
    crowd = {"image_id": 0, "category_id": 7, "bbox": [0, 100, 130, 200], "iscrowd": 1}
    truth = truth | {"annotations": [*truth["annotations"][:1], crowd]}
    boxes = read_detections(*written(folder, truth, [*results[:2], results[0] | {"score": 0.6}]), None, 0.5)
    assert (boxes.is_true.tolist(), boxes.is_detected.tolist()) == ([True, False], [True, True])
    assert boxes.edges[1].tolist() == [142, 140, 262, 260] and "19 of the 20 photos" in boxes.notes[0]


def test_results_with_ids_of_their_own(coco):
    folder, truth, results = coco
    own = {
        "images": [
            {"id": f"x{image['id']}", "file_name": "C:\\data\\" + image["file_name"]} for image in truth["images"]
        ],
        "categories": [{"id": 1, "name": "Star"}],
        "annotations": [entry | {"image_id": f"x{entry['image_id']}", "category_id": 1} for entry in results],
    }
    first, second = (read_detections(*written(folder, truth, given), None, 0.5) for given in (results, own))
    assert (first.crops, first.is_detected.tolist()) == (second.crops, second.is_detected.tolist())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image_id": 99}, "image 99"),
        ({"category_id": 3}, "no detection of the true boxes' classes"),
        ({"score": 0.2}, "--min-score 0.5; the best has 0.2"),
        ({"bbox": [1, 2, 3]}, "not in COCO's results format"),
        ({"bbox": [1, 2, -3, 4]}, "a width and a height"),
    ],
)
def test_unusable_results_are_refused(coco, change, cause):
    truth, results = written(*coco[:2], [coco[2][0] | change])
    with pytest.raises(discod.DiscodError, match=cause):
        discod.audit(truth, detections=results)


def test_photos_of_one_name_in_two_folders_are_told_apart(coco):
    folder, truth, _ = coco
    for image in truth["images"][:2]:
        (folder / f"seq{image['id']}").mkdir()
        shutil.copy(folder / image["file_name"], folder / f"seq{image['id']}/001.png")
    images = [{"id": number, "file_name": f"seq{number}/001.png"} for number in range(2)]
    truth = truth | {"images": images, "annotations": truth["annotations"][1:3]}
    perfect = truth | {"annotations": [entry | {"score": 0.9} for entry in truth["annotations"]]}
    boxes = read_detections(*written(folder, truth, perfect), None, 0.5)
    assert (boxes.is_true.tolist(), boxes.is_detected.tolist()) == ([True, True], [True, True])


def test_class_ids_that_start_one_lower_are_named(coco):
    folder, truth, _ = coco
    boxes = [entry | {"category_id": 1 + entry["id"] % 2} for entry in truth["annotations"]]
    truth = truth | {"categories": [{"id": 1, "name": "star"}, {"id": 2, "name": "spark"}], "annotations": boxes}
    results = [entry | {"category_id": entry["category_id"] - 1, "score": 0.9} for entry in boxes]
    with pytest.raises(discod.DiscodError, match="40 of 40 true boxes are found if they are 1 lower"):
        discod.audit(written(folder, truth, results)[0], detections=folder / "results.json")
