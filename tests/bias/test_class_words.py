import numpy as np
import pytest

from discod.bias.class_words import find_class_words
from discod.bias.prompts import TEMPLATES


@pytest.mark.parametrize(
    ("classes", "banned", "allowed"),
    [
        (["landbird", "waterbird"], "bird gull animal", "water forest dog"),
        (["Land_Birds", "water birds"], "bird penguin", "water"),
        (["non-blond person", "blond person"], "blond person", "man woman"),
        (["corgis", "poodles"], "corgi poodle dog terrier", "cat grass"),
        (["forest", "beach"], "forest woods beach", "sunset"),
    ],
)
def test_a_class_and_its_kinds_are_no_bias(vocabulary, classes, banned, allowed):
    class_words = find_class_words(classes, np.zeros((0, 768)), np.zeros(0), vocabulary)
    found = {vocabulary.words[word].label for word in np.flatnonzero(class_words.banned)}
    assert set(banned.split()) <= found and not set(allowed.split()) & found


def test_a_class_without_a_name_is_known_by_its_images(vocabulary, siglip, shapes):
    embeddings = siglip.embed_images([*shapes("red", "star", 2), *shapes("red", "triangle", 2)])
    class_words = find_class_words(["0", "1"], embeddings, np.array([0, 0, 1, 1]), vocabulary)
    found = {vocabulary.words[word].label for word in np.flatnonzero(class_words.banned)}
    assert {"star", "triangle"} <= found and "red" not in found


def test_eighty_templates():
    assert len(set(TEMPLATES)) == 80
