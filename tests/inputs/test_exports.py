"""Data sets as their tools export them. Each photo holds one red or blue patch, which the box must crop exactly."""

import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
import yaml
from PIL import Image, ImageOps

from discod import DiscodError
from discod.inputs.images.decode import decode
from tests.inputs.reading import as_one_set, audited

COLOURS = ("blue", "red")
SIZE, BOX = (80, 40), (10, 4, 30, 16)  # left, top, right, bottom
YOLO_BOX = "0.25 0.25 0.25 0.3"


def photo(colour):
    picture = Image.new("RGB", SIZE, "green")
    picture.paste(colour, BOX)
    return picture


def content_of(picture, **options):
    picture.save(file := io.BytesIO(), "PNG", **options)
    return file.getvalue()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content = content_of(content)
        elif isinstance(content, dict | list):
            content = json.dumps(content) if name.endswith(".json") else yaml.safe_dump(content)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def photos(pattern):
    return {pattern.format(colour): photo(colour) for colour in COLOURS}


def assert_crops(data, splits=None, folder=None):
    dataset = audited(data, image_folder=folder)
    assert len(dataset.images) == 2 * len(splits or [""])
    for path, label in zip(dataset.images, dataset.labels, strict=True):
        crop, expected = decode(path), Image.new("RGB", (1, 1), COLOURS[label]).getpixel((0, 0))
        assert (sorted(crop.size), crop.getcolors()) == ([12, 20], [(240, expected)])
    assert sorted(set(dataset.split_names) - {""}) == sorted(splits or ())
    return dataset


def coco(name="{}.png", key="file_name", size=SIZE, **shape):
    return {
        "images": [{"id": n, key: name.format(c), "width": size[0], "height": size[1]} for n, c in enumerate(COLOURS)],
        "categories": [{"id": n, "name": colour} for n, colour in enumerate(COLOURS)],
        "annotations": [{"image_id": n, "category_id": n, "bbox": [10, 4, 20, 12]} | shape for n in range(2)],
    }


def voc(pattern, name="{}.png", size=SIZE):
    edges = "<xmin>11</xmin><ymin>5</ymin><xmax>30</xmax><ymax>16</ymax>"
    head = f"<filename>{name}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
    text = f"<annotation>{head}<object><name>{{}}</name><bndbox>{edges}</bndbox></object></annotation>"
    return {pattern.format(colour): text.replace("{}", colour) for colour in COLOURS}


def yolo(images, labels, line=YOLO_BOX):
    return photos(images + "/{}.png") | {f"{labels}/{colour}.txt": f"{n} {line}\n" for n, colour in enumerate(COLOURS)}


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        (f"{YOLO_BOX} " + "0.2 0.2 2 " * 4, {"kpt_shape": [4, 3]}),
        (f"{YOLO_BOX} " + "0.2 0.2 " * 3, {"kpt_shape": [3, 2]}),
        (f"{YOLO_BOX} " + "0.2 0.2 2 0 0 0", {}),
        (f"{YOLO_BOX} 0.93", {}),
        ("0.125 0.1 0.375 0.1 0.375 0.4 0.125 0.4", {}),
        ("0.125 0.1 0.375 0.1 0.375 0.4 0.88", {}),
    ],
)
def test_yolo_poses_scores_and_outlines(tmp_path, line, settings):
    settings = {"data.yaml": {"val": "images/val", "names": list(COLOURS), **settings}}
    assert_crops(write(tmp_path, yolo("images/val", "labels/val", line) | settings), ["validation"])


@pytest.mark.parametrize("start", ["coast-1/", "../", "/content/coast-1/", "C:\\data\\coast-1\\", ""])
def test_roboflows_paths(tmp_path, start):
    settings = {"train": f"{start}train/images", "val": f"{start}valid/images", "test": "../test/images", "nc": 2}
    files = yolo("train/images", "train/labels") | yolo("valid/images", "valid/labels") | {"._data.yaml": b"\0\xff"}
    root = write(tmp_path / "coast-1", files | {"data.yaml": settings})
    for data in (root, root / "data.yaml", shutil.make_archive(tmp_path / "coast", "zip", root)):
        dataset = assert_crops(data, ["train", "validation"])
        assert dataset.classes == ["0", "1"] and "../test/images" in dataset.notes[0]


def test_yolo_lists_and_darknet(tmp_path):
    listed = {"lists/train.txt": "./images/blue.png\ndata/images/RED.png\n", "d.yaml": "train: lists/train.txt\nnc: 2"}
    assert_crops(write(tmp_path / "a", yolo("images", "labels") | listed), ["train"])
    cvat = yolo("obj_train_data", "obj_train_data") | {"obj.names": "blue\nred\n", "obj.data": "classes = 2"}
    assert assert_crops(write(tmp_path / "b", cvat), ["train"]).classes == list(COLOURS)
    apart = write(tmp_path / "d", yolo("photos", "export/obj_train_data") | {"export/obj.names": "blue\nred"})
    assert_crops(apart / "export", ["train"], apart / "photos")
    assert_crops(write(tmp_path / "c", yolo("images", "labels") | {"labels/classes.txt": "blue\nred"}))


@pytest.mark.parametrize(
    "content",
    [
        coco(),
        coco("http://images.cocodataset.org/train2017/{}.png", "coco_url"),
        coco("C:\\Users\\a\\Pictures\\{}.PNG"),
        coco("/data/upload/1/{}.jpg"),
        coco(bbox=[], segmentation=[[10, 4, 30, 4, 30, 16]]),
        coco(bbox=[], segmentation={"size": [40, 80], "counts": [404, *[12, 28] * 19, 12, 2024]}),
        coco(size=(160, 80), bbox=[20, 8, 40, 24]),
        coco(size=(20, 10)),
    ],
)
def test_cocos_tree_with_any_name(tmp_path, content):
    write(tmp_path, photos("train2017/{}.png") | {"val2017/other.png": photo("red"), "annotations/mine.json": content})
    assert_crops(tmp_path / "annotations/mine.json")
    assert_crops(tmp_path / "annotations/mine.json", folder=tmp_path)
    assert_crops(tmp_path)


def test_coco_splits_whose_files_have_the_same_names(tmp_path):
    both = photos("train2017/{}.png") | photos("val2017/{}.png")
    files = {f"annotations/{name}.json": coco() for name in ("instances_train", "instances_val", "captions_val")}
    dataset = assert_crops(write(tmp_path / "a", both | files), ["train", "validation"])
    assert [path.parent.name for path in dataset.images] == ["train2017"] * 2 + ["val2017"] * 2
    with pytest.raises(DiscodError, match=r"blue.png may be .*--image-folder"):
        audited(write(tmp_path / "b", both | {"annotations/mine.json": coco()}))
    roboflow = {f"{split}/_annotations.coco.json": coco() for split in ("train2017", "val2017")}
    assert_crops(write(tmp_path / "c", both | roboflow), ["train", "validation"])


def test_a_results_file_is_named(tmp_path):
    write(tmp_path, {"results.json": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}]})
    with pytest.raises(DiscodError, match=r"detector's results.*--detections"):
        audited(tmp_path / "results.json")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("is_drawn_upright", [False, True])
def test_boxes_on_turned_photos(tmp_path, orientation, is_drawn_upright):
    def tagged(picture, value):
        (exif := Image.Exif())[0x0112] = value
        return content_of(picture, exif=exif)

    def stored(colour, value):
        back = {6: 8, 8: 6}.get(value, value)
        turned = ImageOps.exif_transpose(Image.open(io.BytesIO(tagged(photo(colour), back))))
        return tagged(turned if is_drawn_upright else photo(colour), value)

    # A half turn or a flip tells nothing by its size, and follows the quarter turn.
    files = {"blue.png": stored("blue", orientation), "red.png": stored("red", 2 + orientation % 3)}
    assert_crops(write(tmp_path / "a", files | {"boxes.json": coco()}))
    assert_crops(write(tmp_path / "b", files | voc("{}.xml")))


@pytest.mark.parametrize("name", ["{}.png", "IMG_0001.JPG", "red.png", "D:\\old\\{}.bmp", ""])
def test_voc_lists_and_stale_names(tmp_path, name):
    files = {"Annotations/._a.xml": b"\0\xff", "ImageSets/Main/trainval.txt": "blue\nred\n"}
    files |= {"ImageSets/Main/test.txt": "blue2\nred2\n"} | photos("SegmentationClass/{}.png")
    for end in ("", "2", "3"):
        files |= photos(f"JPEGImages/{{}}{end}.png") | voc(f"Annotations/{{}}{end}.xml", name)
    assert "(2 in all: no split is given)" in " ".join(assert_crops(write(tmp_path, files), ["train", "test"]).notes)
    whole = as_one_set(tmp_path)
    assert [decode(crop).size for crop in whole.images] == [(20, 12)] * 6 and "count as one set" in whole.notes[-1]


def labels_of(data):
    dataset = audited(data)
    splits = dataset.split_names
    rows = zip(dataset.images, dataset.labels, splits, strict=True)
    return sorted(f"{split} {Path(str(path)).name} {dataset.classes[label]}".strip() for path, label, split in rows)


def test_metadata_corrects_and_completes_class_folders(tmp_path):
    files = photos("cat/{}.png") | {"dog/a.png": photo("red")}
    fixed = write(tmp_path / "a", files | {"metadata.jsonl": '{"file_name": "cat/red.png", "label": "dog"}\n'})
    assert labels_of(fixed) == ["a.png dog", "blue.png cat", "red.png dog"]
    captioned = write(tmp_path / "b", files | {"metadata.csv": "file_name,text\ncat/red.png,x\ndog/a.png,y\n"})
    assert labels_of(captioned) == ["a.png dog", "red.png cat"]
    assert len(as_one_set(captioned)) == 2
    rows = "".join(json.dumps({"file_name": f"{colour}.png", "label": colour}) + "\n" for colour in COLOURS)
    splits = (
        photos("train/{}.png") | photos("test/{}.png") | {"train/metadata.jsonl": rows, "test/metadata.jsonl": rows}
    )
    assert labels_of(write(tmp_path / "c", splits)) == [f"{s} {c}.png {c}" for s in ("test", "train") for c in COLOURS]
    with pytest.raises(DiscodError, match=r"metadata\.csv"):
        as_one_set(write(tmp_path / "d", files | {"metadata.csv": "a,b\n1,2"}))


def test_masks_are_no_photos(tmp_path):
    for number, colour in enumerate(COLOURS):
        files = {f"k{number}.png": photo(colour), f"k{number}.seg.png": photo("white"), f"k{number}.cls": colour}
        with tarfile.open(tmp_path / f"s-00{number}.tar", "w") as shard:
            shard.add(write(tmp_path / "loose" / colour, files), ".")
        (tmp_path / f"s-00{number}.idx").write_text("0 1")
    shutil.rmtree(tmp_path / "loose")
    for data in (tmp_path, f"{tmp_path}/s-{{000,001}}.tar"):
        assert labels_of(data) == ["k0.png blue", "k1.png red"]
    pair = write(tmp_path / "pair", photos("train/images/{}.png") | photos("train/masks/{}.png"))
    whole = as_one_set(pair)
    assert [path.parent.name for path in whole.images] == ["images"] * 2 and "train/masks" in whole.notes[0]


def test_a_zip_from_macos(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.zip", "w") as archive:
        for name in ("._data", ".DS_Store", "__MACOSX/data/._a.png", "data/cafXX/a.png", "data/tea/b.png"):
            archive.writestr(name, content_of(photo("red")))
    (tmp_path / "data.zip").write_bytes((tmp_path / "data.zip").read_bytes().replace(b"cafXX", "café".encode()))
    assert labels_of(tmp_path / "data.zip") == ["a.png café", "b.png tea"]
    assert decode(tmp_path / "data.zip/data" / "café".encode().decode("cp437") / "a.png").size == SIZE


def images_table(kind=None, first_path=None):
    cells = [{"bytes": content_of(photo(colour)), "path": f"{colour}.png"} for colour in COLOURS]
    cells[0] = {"bytes": None, "path": first_path} if first_path else cells[0]
    images = pa.array([cell["bytes"] for cell in cells], kind) if kind else pa.array(cells)
    return pa.table({"image": images, "label": list(COLOURS)})


def assert_photos(data, splits=None):
    dataset = audited(data)
    assert dataset.split_names.tolist() == (splits or ["", ""]) and len(dataset.images) == len(splits or COLOURS)
    for path, label in zip(dataset.images, dataset.labels, strict=True):
        assert np.array_equal(decode(path), photo(dataset.classes[label]))
    return dataset


def test_parquet_as_the_hub_has_it(tmp_path):
    root = write(tmp_path / "hub", {"README.md": "", "data/.keep": ""})
    for split in ("train", "test", "extra"):
        pq.write_table(images_table(), root / f"data/{split}-00000-of-00001.parquet")
    for data in (root, root / "data", shutil.make_archive(tmp_path / "hub", "zip", root)):
        assert "extra" in assert_photos(data, ["test", "test", "train", "train"]).notes[0]
    assert "count as one set" in as_one_set(root).notes[0]

    root = write(tmp_path / "folder", photos("{}.png"))
    for table in (images_table(first_path="blue.png"), images_table(pa.binary_view())):
        pq.write_table(table, root / "table.parquet")
        assert_photos(root / "table.parquet")
    pd.DataFrame({"file_name": ["blue.png", "red.png"], "label": COLOURS}).to_parquet(root / "metadata.parquet")
    assert_photos(shutil.make_archive(tmp_path / "folder", "zip", root))


def test_hugging_face_streams_and_odd_splits():
    import datasets

    rows = datasets.Dataset(images_table()).cast_column("image", datasets.Image())
    assert_photos(rows.to_iterable_dataset())
    splits = datasets.DatasetDict(train=rows, unlabeled=rows.remove_columns("label"))
    assert "unlabeled" in assert_photos(splits, ["train", "train"]).notes[0]


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize(("kind", "white", "bands"), [("u2", 65535, 4), ("u2", 4095, 3), ("u2", 4095, 6), ("f4", 1, 3)])
@pytest.mark.parametrize("photometric", ["minisblack", "rgb"])
def test_tiffs_of_several_deep_bands(tmp_path, planes, kind, white, bands, photometric):
    values = np.pad(np.asarray(photo("red")) / 255 * white, ((0, 0), (0, 0), (0, bands - 3))).astype(kind)
    values = np.moveaxis(values, -1, 0) if planes == "separate" else values
    extra = ["unspecified"] * (bands - (3 if photometric == "rgb" else 1))
    tifffile.imwrite(tmp_path / "a.tif", values, photometric=photometric, planarconfig=planes, extrasamples=extra)
    assert np.abs(np.asarray(decode(tmp_path / "a.tif"), int) - np.asarray(photo("red"))).max() <= 1


@pytest.mark.parametrize("interpretation", ["MONOCHROME1", "MONOCHROME2"])
def test_dicom(tmp_path, interpretation):
    import pydicom

    scan = pydicom.Dataset()
    scan.SOPClassUID, scan.SOPInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
    scan.set_pixel_data(np.array([[0, 1000, 1100, 3000]], np.uint16), interpretation, 12)
    scan.RescaleSlope, scan.RescaleIntercept, scan.WindowCenter, scan.WindowWidth = 1, -1000, 0, 400
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    grey = np.asarray(decode(tmp_path / "a.dcm"))[0, :, 0]
    assert (grey if interpretation == "MONOCHROME2" else 255 - grey).tolist() == pytest.approx(
        [0, 128, 192, 255], abs=1
    )
