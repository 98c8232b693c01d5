import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discod import DiscodError
from discod.discovery.search import without_synonyms
from discod.encoders.pretrained import open_encoder
from discod.vocabulary import table
from discod.vocabulary.words import Word, parse_words, read_words


def test_the_shipped_table_is_the_default_models(siglip, tiny_clip):
    shipped = table.shipped_table(siglip)
    assert shipped is not None, "the words or captions changed: run vocabulary/build.py"
    assert table.TABLE_FILE.stat().st_size < 20e6
    np.testing.assert_allclose(shipped[::400], table.embed_words(table.core_words()[::400], siglip), atol=1e-3)
    assert table.shipped_table(open_encoder(tiny_clip)) is None


def test_built_in_labels_are_short():
    assert max(len(word.label.split()) for word in table.core_words()) == 3


def test_a_list_holds_different_ideas(vocabulary):
    labels = [word.label for word in vocabulary.words]
    ranked = [labels.index(label) for label in ("dog", "puppy", "corgi", "red", "scarlet", "red background", "forest")]
    assert [labels[index] for index in without_synonyms(ranked, vocabulary)] == ["dog", "red", "forest"]


def test_kinds_and_hierarchy():
    assert parse_words(["# parts", "~part: gear", "[Color]", "rust"], "x") == [
        Word("part", mark="~"),
        Word("gear", parent="part"),
        Word("rust", "colour"),
    ]


@given(
    st.sampled_from(["\n", "\r\n", "\r", "\n\n", ", ", ";", "\t", ",,\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.booleans(),
)
def test_a_list_as_people_save_it(tmp_path_factory, separator, mark, quoted):
    path = tmp_path_factory.mktemp("words") / "words.txt"
    words = [f'"{word}"' if quoted else word for word in ("hex  nut", "écrou", "Hex Nut")]
    path.write_bytes((mark + separator.join(words) + separator).encode())
    assert read_words(path) == [Word("hex nut"), Word("écrou")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n", "no words"), (b"[smell]\nx", "line 1"), ("nut".encode("utf-16"), "UTF-8"), (b"a\n" * 3_000_000, "limit")],
    ids=["empty", "kind", "utf-16", "huge"],
)
def test_bad_lists_name_the_cause(tmp_path, content, cause):
    (tmp_path / "words.txt").write_bytes(content)
    with pytest.raises(DiscodError, match=cause):
        read_words(tmp_path / "words.txt")


def test_a_circle_of_wider_words_ends(siglip):
    own = table.load_vocabulary(siglip, parse_words(["cat: dog", "dog: cat"], "x"), substitute=True)
    assert own.ancestors == [[1], [0]]
