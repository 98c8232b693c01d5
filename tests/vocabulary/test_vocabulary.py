import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from discod import DiscodError
from discod.encoders.pretrained import open_encoder
from discod.vocabulary import built_in
from discod.vocabulary.phrasebook import load_phrasebook
from discod.vocabulary.proposals import proposed_phrases
from discod.vocabulary.relations import without_synonyms
from discod.vocabulary.word_lists import parse_words, read_words
from discod.vocabulary.words import MAX_WORDS, Word


def test_the_shipped_table_is_the_default_models(siglip, tiny_clip):
    words, digest = built_in.all_words(), built_in.shipped_identity()["captions"]
    assert digest == built_in.captions_digest(words), "the words or captions changed: run vocabulary/build.py"
    assert [word.key for word in built_in.core_words()] == [word.key for word in words if word.is_core]
    assert built_in.TABLE_FILE.stat().st_size < 25e6
    assert (built_in.shipped_table()[::2000] * built_in.embed_words(words[::2000], siglip)).sum(1).min() > 0.995
    assert built_in.has_shipped_table(siglip) and not built_in.has_shipped_table(open_encoder(tiny_clip))


def test_built_in_labels_are_short():
    assert max(len(word.label.split()) for word in built_in.all_words()) == MAX_WORDS


def test_another_encoder_embeds_few_of_the_phrases(tiny_clip, shapes, empty_cache):
    totals = []
    encoder = open_encoder(tiny_clip)
    book = load_phrasebook(encoder, lambda _stage, done, total: totals.append(total * (done == total)))
    shortlist = book.shortlist([encoder.embed_images(shapes("red", "star"))])
    assert 0 < sum(totals) < len(built_in.all_words()) / 5
    np.testing.assert_allclose(shortlist.embeddings, built_in.embed_words(shortlist.words, encoder), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "label"), [("black and white", "black-and-white"), ("women", "woman"), ("a gray", "grey"), ("dogs", "dog")]
)
def test_a_users_text_finds_the_built_in_word(vocabulary, text, label):
    assert {vocabulary.words[position].label for position in vocabulary.worded_like(text)} == {label}


def test_a_describers_phrases_say_nothing_of_the_person():
    sentences = ["A fat Asian woman is holding a red kite.", "An overjoyed, wiry man holding a red kite on a beach"]
    labels = [word.label for word in proposed_phrases(sentences)]
    assert "holding a red kite" in labels[:8] and "beach" in labels
    assert not {"fat", "asian", "woman", "wiry", "man"} & {word for label in labels for word in label.split()}


def test_a_list_holds_different_ideas(vocabulary):
    labels = [word.label for word in vocabulary.words]
    ranked = [labels.index(label) for label in ("dog", "puppy", "corgi", "red", "scarlet", "red background", "forest")]
    assert [labels[index] for index in without_synonyms(ranked, vocabulary)] == ["dog", "red", "forest"]


def test_kinds_and_hierarchy():
    assert parse_words(["# parts", "~part: gear", "[Color]", "rust"], "x") == [
        Word("part", mark="~"),
        Word("gear", parents=("part",)),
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
    circle = built_in.load_vocabulary(siglip, parse_words(["cat: dog", "dog: cat"], "x"), substitute=True)
    assert circle.ancestors == [[1], [0]]


@pytest.mark.parametrize(
    "text",
    [
        "- crack\n* cold shut\n",
        "\u2022 crack\n\u2022cold shut\n",
        "1. crack\n2) cold shut\n",
        "crack  # the usual one, by far\ncold shut // rare\n",
        "id,term\n1,crack\n2,cold shut\n",
        "Defects of May\n\nCode;Defect\nD1;crack\nD2;cold shut\n",
        "id,name,description\n1,crack,a thin line\n2,cold shut,a seam\n",
        'id,description,name\n1,"thin, dark; long",crack\n2,a seam,"cold shut"\n',
        "Word\ncrack\ncold shut\n",
        "1\tcrack\n2\tcold shut\n",
    ],
)
def test_a_list_as_people_type_it(tmp_path, text):
    (tmp_path / "words.txt").write_text(text)
    assert read_words(tmp_path / "words.txt") == [Word("crack"), Word("cold shut")]


def test_a_table_with_no_plain_column_of_words_is_refused(tmp_path):
    (tmp_path / "words.csv").write_text("id,defect,cause\n1,crack,heat\n")
    with pytest.raises(DiscodError, match="line 1 looks like a header"):
        read_words(tmp_path / "words.csv")
