import numpy as np
import pytest

from discod.bias.prompts import TEMPLATES, name_vectors
from discod.naming.calibration import default_calibration
from discod.naming.presence import PresenceClassifier
from discod.progress import silent
from discod.slices.class_words import Classes
from discod.vocabulary.phrasebook import load_phrasebook


def labels_of(classes, vocabulary):
    return {vocabulary.words[word].label for word in np.flatnonzero(classes.meaning_in(vocabulary))}


@pytest.mark.parametrize(
    ("names", "banned", "allowed"),
    [
        (["landbird", "waterbird"], "bird gull animal", "water forest dog"),
        (["Land_Birds", "water birds"], "bird penguin", "water"),
        (["non-blond person", "blond person"], "blond person dark-haired red-haired", "man woman beard"),
        (["corgis", "poodles"], "corgi poodle dog terrier", "cat grass"),
        (["forest", "beach"], "forest woods beach", "sunset"),
        (["doctor", "nurse"], "doctor", "man woman"),
        (["male", "female"], "man woman", "blurry"),
    ],
)
def test_a_class_and_its_kinds_are_no_bias(vocabulary, siglip, names, banned, allowed):
    vectors = name_vectors(names, siglip, silent)
    found = labels_of(Classes(names, vectors, vectors, np.arange(2)), vocabulary)
    assert set(banned.split()) <= found and not set(allowed.split()) & found


def test_a_class_without_a_name_is_known_by_its_images(vocabulary, siglip, shapes):
    embeddings = siglip.embed_images([*shapes("red", "star", 2), *shapes("red", "triangle", 2)])
    judge = PresenceClassifier(load_phrasebook(siglip).vocabulary, default_calibration())
    found = labels_of(Classes.of(["0", "1"], None, embeddings, np.array([0, 0, 1, 1]), judge, vocabulary), vocabulary)
    assert {"star", "triangle"} <= found and "red" not in found


def test_eighty_templates():
    assert len(set(TEMPLATES)) == 80
