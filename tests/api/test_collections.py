"""Many sets, subgroups, related images and steering."""

import json
import random
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import discod
from discod.arrays import unit
from discod.settings import DEFAULT_MODEL
from discod.stats.design import Design


@pytest.fixture(scope="module")
def pool(shared):
    return random.Random(0).sample(
        sorted([*shared.glob("pairs/clothing/*/*.jpg"), *shared.glob("pairs/grocery/*/*.jpg")]), 120
    )


def test_three_peppers(shared):
    folders = [shared / f"pairs/grocery/{name}_pepper" for name in ("red", "yellow", "green")]
    result = discod.compare(*(sorted(folder.iterdir())[:4] for folder in folders))
    assert "pepper" in " ".join(concept.label for concept in result.shared)
    assert [found.distinct[0].label for found in result.sets] == ["red", "yellow", "green"]


@pytest.mark.slow
def test_a_thing_in_a_subgroup_is_named_counted_and_listed(shared, pool, command, tmp_path):
    dogs = sorted(shared.glob("pairs/dreambooth/dog*/0[01].jpg"))[:14]
    table = pd.DataFrame({"path": map(str, [*dogs, *pool[:116]]), "stage": ["live"] * 70 + ["train"] * 60})
    table.to_csv(tmp_path / "table.csv")
    done = command("compare", tmp_path / "table.csv", "--by", "stage", "--fail-if-different", "-o", tmp_path / "run")
    assert done.returncode == 1 and re.search(r"Only in live .* 14 of 70 +0 of 60", done.stdout)
    subgroup = discod.load(tmp_path / "run").sets[0].distinct[0].part
    assert (subgroup.rows, subgroup.share) == (list(range(14)), 0.2)
    assert "Only part of the set" in (tmp_path / "run/report.html").read_text()


@pytest.mark.slow
def test_blur_in_a_subgroup(pool):
    blurred = [Image.open(path).convert("RGB").filter(ImageFilter.GaussianBlur(4)) for path in pool[:15]]
    first = discod.compare(pool[60:], blurred + pool[15:60]).sets[1].distinct[0]
    assert (first.label, first.part.share) == ("blurry", pytest.approx(0.25, abs=0.05))


@pytest.mark.slow
def test_near_copies_are_no_evidence(shared, pool, tmp_path):
    dog = Image.open(shared / "pairs/dreambooth/dog/00.jpg")
    for number in range(15):
        dog.resize((dog.width - 3 * number, dog.height - 3 * number)).save(
            tmp_path / f"{number}.jpg", quality=90 - number
        )
    copies = set(map(str, tmp_path.iterdir()))
    grouped, apart = (discod.compare([*copies, *pool[:45]], pool[45:105], related=way) for way in ("auto", "off"))
    assert [any(copies & set(change.files) for change in result.changes) for result in (grouped, apart)] == [
        False,
        True,
    ]
    assert grouped.verdict == "no_difference_found"
    assert any("15 images of A look like near copies" in note for note in grouped.notes)


def test_a_subgroup_is_found_among_embeddings(vocabulary):
    rows = unit(np.random.default_rng(0).standard_normal((130, 768)))
    dog = next(position for position, word in enumerate(vocabulary.words) if word.label == "dog")
    rows[:14] += unit(vocabulary.directions[dog])
    first = discod.compare(rows[:70], rows[70:], encoder=DEFAULT_MODEL).sets[0].distinct[0]
    assert first.label in ("dog", "puppy") and (first.part.rows, first.part.share) == (list(range(14)), 0.2)


def test_units_turn_look_alikes_into_one_observation(tmp_path):
    generator = np.random.default_rng(0)
    patients = np.repeat(np.arange(12), 8)
    rows = generator.standard_normal((12, 768))[patients] + 0.6 * generator.standard_normal((96, 768))
    table = pd.DataFrame({"embedding": list(rows), "site": patients // 6, "patient": patients})
    table.to_parquet(tmp_path / "table.parquet")
    verdicts = [
        discod.compare(tmp_path / "table.parquet", by="site", unit=column, encoder=DEFAULT_MODEL).verdict
        for column in (None, "patient")
    ]
    assert verdicts == ["different", "no_difference_found"]


@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=8), min_size=2, max_size=3))
def test_a_permutation_keeps_the_sizes_and_what_each_spread_unit_holds(units):
    design = Design.of([len(set_units) for set_units in units], [np.array(set_units) for set_units in units])
    assert design.labels[design.blocks].tolist() == [n for n, set_units in enumerate(units) for _ in set_units]
    for labelling in design.labellings(20, np.random.default_rng(0)):
        assert all(sorted(labelling[pool]) == sorted(design.labels[pool]) for pool in design.pools)


def test_steering(shapes):
    sets = shapes("red", "star"), shapes("blue", "triangle")

    def labels(**options):
        return [[concept.label for concept in found.distinct] for found in discod.compare(*sets, **options).sets]

    assert [ranked[0] for ranked in labels(about="Colors")] == ["red", "blue"]
    assert [ranked[0] for ranked in labels(about="shape")] == ["star-shaped", "triangular"]
    assert {"star", "blue"} <= {*labels()[0], *labels()[1]}
    assert not {"star", "blue"} & {label for ranked in labels(ignore=["Stars", "blue"]) for label in ranked}
    with pytest.raises(discod.DiscodError, match="leave no word"):
        labels(about="colour", ignore="colour")


def test_a_pipeline_goes_on_when_nothing_differs(command, folder_of):
    same = folder_of("a", "red", "star")
    done = command("compare", same, same, "--fail-if-different", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "no_difference_found")
