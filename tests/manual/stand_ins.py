"""Small data for the files, folders and variables that the manual's examples name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import safetensors.torch
from scipy.special import softmax

import discod
from discod.arrays import unit
from discod.encoders.crops import Cropper
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.evaluation.examples import write_example
from discod.inputs.read import table_of
from discod.progress import silent
from tests.manual.pages import ROOT

BIRDS = ("landbird", "waterbird")
BIRDS_IN_A_GROUP = 16  # of one class on one background


class StandIns:
    """Makes stand-ins in the working folder. `fixture` gives a pytest fixture by name, and `code` is the example."""

    def __init__(self, fixture, code):
        self.fixture, self.code = fixture, code

    def provide(self, names):
        makers = {
            "peppers": lambda path: self.real_photos(path, "yellow_pepper"),
            "bananas": lambda path: self.real_photos(path, "banana"),
            **dict.fromkeys(("birds", "data"), self.class_folders),
            "predictions.csv": self.table_of_losses,
            "DATA": self.split_folders if "--fail-on" in self.code and "clean" not in self.code else self.class_folders,
            "new_photos": self.new_birds,
            "audit": self.audit,
            "new_table.csv": self.table_of_scores,
            **dict.fromkeys(("train", "red"), lambda path: self.drawn(path, "red", "star")),
            **dict.fromkeys(("production", "today"), lambda path: self.drawn(path, "red", "circle")),
            **dict.fromkeys(("yellow", "photos", "my_dog"), lambda path: self.drawn(path, "yellow", "star")),
            "green": lambda path: self.drawn(path, "green", "star"),
            "photo.jpg": lambda path: self.fixture("shapes")("blue", "star", 1)[0].save(path),
            "photos.csv": self.table_of_photos,
            "train.npy": lambda path: np.save(path, self.embeddings("train")),
            "today.parquet": lambda path: pd.DataFrame({"embedding": list(self.embeddings("today"))}).to_parquet(path),
            "run": self.run,
            "example": lambda path: self.run(path / "run"),
            "models": lambda path: path.symlink_to(ROOT / "models"),
            "MODEL": lambda path: path.symlink_to(self.fixture("shapes_folder")),
            "pairs.jsonl": self.pairs,
        }
        for name in names:
            path = Path(name if name.endswith("pairs.jsonl") else name.partition("/")[0])
            if path.name in makers and not path.exists():
                makers[path.name](path)

    def real_photos(self, folder, name):
        _link(sorted((self.fixture("shared") / "pairs/grocery" / name).iterdir())[:5], folder)

    def birds(self, split, count):
        """The first few birds of each class (`y`) on each background (`place`)."""
        source = self.fixture("shared") / "birds"
        table = pd.read_csv(source / "metadata.csv")
        table = table[table.split == split].groupby(["y", "place"]).head(count)
        return table.assign(path=[source / name for name in table.img_filename])

    def class_folders(self, folder):
        for label, rows in self.birds(1, BIRDS_IN_A_GROUP).groupby("y"):
            _link(rows.path, folder / BIRDS[label])

    def split_folders(self, folder):
        for split in ("train", "test"):
            for colour, shape in (("red", "star"), ("red", "circle")) if split == "train" else (("blue", "square"),):
                self.drawn(folder / split / shape, colour, shape)

    def new_birds(self, folder):
        _link(self.birds(2, 2).path, folder)

    def audit(self, folder):
        self.provide(["birds"])
        discod.audit("birds", classes=BIRDS).save(folder)

    def table_of_scores(self, path):
        """Such a table needs an audit of the user's own model, so the stored one takes the place of `audit`."""
        stored = ROOT / "tests/promises/format-1"
        shutil.rmtree("audit", ignore_errors=True)
        shutil.copytree(stored / "audit", "audit")
        table = pd.read_csv(stored / "audited.csv")[:3]
        table.assign(path=[stored / name for name in table.path])[["path", "score_star"]].to_csv(path, index=False)

    def drawn(self, folder, colour, shape):
        folder.mkdir(parents=True)
        for number, picture in enumerate(self.fixture("shapes")(colour, shape)):
            picture.save(folder / f"{number}.png")

    def table_of_photos(self, path):
        self.provide(["train", "today"])
        files = [file for name in ("train", "today") for file in sorted(Path(name).iterdir())]
        cameras = [file.parent.name for file in files]
        taken = ["2026-01-20" if camera == "train" else "2026-01-21" for camera in cameras]
        columns = {"path": files, "camera": cameras, "patient": range(len(files)), "taken": taken}
        pd.DataFrame(columns).to_csv(path, index=False)

    def table_of_losses(self, path):
        self.provide(["train", "today"])
        files = [file for name in ("train", "today") for file in sorted(Path(name).iterdir())]
        pd.DataFrame({"path": files, "loss": np.linspace(0.1, 2, len(files))}).to_csv(path, index=False)

    def embeddings(self, name):
        self.provide([name])
        return np.array(embed_set(table_of(name, name), self.fixture("siglip")).embeddings)

    def run(self, folder):
        """Yellow stars against yellow triangles, refined unless the example does that itself."""
        discod.compare(*write_example(Path("example"))).save(folder)
        if "refine" not in self.code:
            discod.refine(folder, diffusion=self.fixture("shapes_folder"))

    def pairs(self, path):
        self.drawn(path.parent / "a", "red", "star")
        self.drawn(path.parent / "b", "red", "circle")
        for number in range(2):  # a random split takes 20 photos
            self.drawn(path.parent / f"more-{number}", "yellow", ("star", "triangle")[number])
        lines = [("a", "b", "red", "circle"), ("more-0", "more-1", "yellow", "triangle")]
        path.write_text(
            "\n".join(
                json.dumps({"a": a, "b": b, "shared": [colour], "only_a": ["star"], "only_b": [shape]})
                for a, b, colour, shape in lines
            )
        )

    def variables(self):
        """What a Python example takes to be defined already."""
        names = {"discod": discod, "safetensors": safetensors, "my_edits": dict}
        if "pipeline." in self.code:
            names |= self.pipeline_and_embedding()
        if "directions.T" in self.code:
            names |= self.classifier_formula()
        return names

    def pipeline_and_embedding(self):
        from diffusers import DiffusionPipeline

        from tests.diffusion.conftest import build_pipeline

        model = self.fixture("shapes_folder")
        if "text_encoder_2" in self.code:
            build_pipeline("sdxl").save_pretrained(model := Path("sdxl"))
        discod.compare(*write_example(Path("example"))).save("run")
        embedding = discod.refine("run", diffusion=model).embeddings[0]
        return {"pipeline": DiffusionPipeline.from_pretrained(model), "file": embedding.file, "token": embedding.token}

    def classifier_formula(self):
        self.provide(["audit"])
        tensors, x = safetensors.numpy.load_file("audit/classifier.safetensors"), self.embeddings("birds")
        functions = {"hstack": np.hstack, "normalise": unit, "softmax": lambda rows: softmax(rows, axis=1)}
        c = x
        if "subject" in tensors:
            c = Cropper(open_encoder(), tensors["subject"]).embed_crops(table_of("birds", "birds"), silent)
        return tensors | functions | {"x": x, "c": c, "s": x @ tensors["class_vectors"].T, "ones": np.ones((len(x), 1))}


def _link(files, folder):
    folder.mkdir(parents=True)
    for file in files:
        (folder / file.name).symlink_to(file)
