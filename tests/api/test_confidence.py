"""Everyday phrases, and saying so when no word is known."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import discod
from discod.settings import DEFAULT_MODEL
from discod.stats.auc import separation
from discod.vocabulary.built_in import all_words
from discod.vocabulary.words import OF_THINGS, PERSONAL

pytestmark = pytest.mark.slow


def firsts(result):
    return [result.shared[0], *(found.distinct[0] for found in result.sets)]


@pytest.fixture
def clock_and_duck(shared):
    return shared / "pairs/dreambooth/clock", shared / "pairs/dreambooth/duck_toy"


def test_balance_beam_and_pommel_horse(command, shared, tmp_path):
    folders = shared / "wild/sports/balance_beam", shared / "wild/sports/pommel_horse"
    shown = command("compare", *folders, "-o", tmp_path).stdout
    result = discod.load(tmp_path)
    assert [concept.label for concept in firsts(result)] == ["gymnastics", "balance beam", "pommel horse"]
    for concept in firsts(result):
        assert concept.confidence > 0.5 and f"{concept.label}  " in shown
    for position, found in enumerate(result.sets):
        for concept in found.distinct:
            scores = [np.array([image.scores[concept.id] for image in of_set.images]) for of_set in result.sets]
            assert (
                0.5 < concept.separation == pytest.approx(separation(scores[position], scores[1 - position]), abs=0.02)
            )


def test_no_judgement_of_a_person_is_volunteered(shared):
    folders = [sorted((shared / "wild/sports" / name).iterdir())[:5] for name in ("javelin", "sumo_wrestling")]
    withheld = {(word.label, word.kind) for word in all_words() if word.mark in (PERSONAL, OF_THINGS)}
    for about in ((), ("shape", "state", "colour"), "appearance", "person"):
        result = discod.compare(*folders, about=about, check="man")
        said = {
            (concept.label, concept.kind)
            for ranked in (result.shared, *(s.distinct for s in result.sets))
            for concept in ranked
        }
        assert said and not said & withheld
        assert result.checks[0].label == "man"


def test_a_check_holds_only_if_it_is_seen_and_sets_a_set_apart(command, clock_and_duck):
    ideas = ["pizza", "horse", "airplane", "alarm clock", "a little rubber duckling"]
    checks = discod.compare(*clock_and_duck, check=ideas).checks
    assert [check.holds for check in checks] == [False, False, False, True, True]
    assert [check.strongest_in for check in checks[3:]] == [0, 1]
    assert checks[0].p_value < 0.05 and "not seen" in command("compare", *clock_and_duck, "--check", "pizza").stdout


def test_a_check_that_is_seen_in_both_sets_says_so(command, folder_of):
    stars = folder_of("stars", "red", "star", 6)
    shown = command("compare", f"{stars}/[0-4].png", f"{stars}/[1-5].png", "--check", "star").stdout
    assert "does not hold. It is seen in" in shown


def test_checks_are_corrected_for_their_number(shapes):
    sets = shapes("red", "star", 4), shapes("red", "circle", 4)  # the least p-value is 1 in 35
    assert discod.compare(*sets, check="star").checks[0].holds
    first, _ = discod.compare(*sets, check=["star", "circle"]).checks
    assert (first.holds, first.adjusted_p_value) == (False, pytest.approx(2 * first.p_value))


def test_identical_sets_have_no_distinct_concept(command, clock_and_duck):
    clock = clock_and_duck[0]
    result = discod.compare(clock, clock)
    assert [found.distinct for found in result.sets] == [[], []] and "clock" in result.shared[0].label
    assert command("compare", clock, clock).stdout.count("nothing found") == 2


@settings(max_examples=5)
@given(st.integers(0, 99))
def test_rounding_sets_nothing_apart(siglip, shapes, seed):
    rows = siglip.embed_images(shapes("red", "star", 3))
    rounded = rows + np.random.default_rng(seed).normal(0, 1e-7, rows.shape).astype(np.float32)
    result = discod.compare(rows, rounded, encoder=DEFAULT_MODEL, seed=seed)
    assert [found.distinct for found in result.sets] == [[], []]


def test_labels_for_random_halves_are_guesses(shared):
    photos = [
        path for name in ("balance_beam", "pommel_horse") for path in sorted((shared / "wild/sports" / name).iterdir())
    ]
    shuffles = [random.Random(seed).sample(photos, len(photos)) for seed in range(4)]
    results = [discod.compare(shuffled[::2], shuffled[1::2]) for shuffled in shuffles]
    assert max(concept.confidence for result in results for found in result.sets for concept in found.distinct) < 0.5


def test_a_difference_that_no_word_fits(command, tmp_path, folder_of):
    (tmp_path / "words.txt").write_text("pizza\nhorse\nairplane\nviolin\nteapot")
    sets = folder_of("a", "red", "star"), folder_of("b", "red", "circle")
    arguments = "compare", *sets, "--words", tmp_path / "words.txt", "--only-words", "-o", tmp_path / "run"
    shown = command(*arguments).stdout
    assert all(text in shown for text in ("I have no good word for it", "Most distinctive in a"))
    assert not any(word in shown for word in ("pizza", "horse", "airplane", "violin", "teapot"))  # all under 20%
    assert "I have no good word" in (tmp_path / "run/report.html").read_text()
    assert not discod.load(tmp_path / "run").shared_is_notable


def test_wrong_words_of_the_user_neither_win_nor_convince(clock_and_duck):
    wrong = ["turbine blade", "weld seam", "microchip"]
    assert not set(wrong) & {concept.label for concept in firsts(discod.compare(*clock_and_duck, words=wrong))}
    alone = discod.compare(*clock_and_duck, words=wrong, only_words=True)
    assert max(concept.confidence for found in alone.sets for concept in found.distinct) < 0.5


def test_an_encoder_with_no_calibration_says_so_until_it_has_one(command, tiny_clip, folder_of, tmp_path, empty_cache):
    a, b = folder_of("a", "red", "star"), folder_of("b", "blue", "circle")
    result = discod.compare(a, b, encoder=tiny_clip)
    assert "has no calibration" in result.notes[0] and result.shared[0].confidence < 0.5

    pair = json.dumps({"a": "a", "b": "b", "shared": ["drawing"], "only_a": ["red"], "only_b": ["blue"]})
    (tmp_path / "few.jsonl").write_text(pair)
    assert "at least 20 pairs" in command("calibrate", tmp_path / "few.jsonl", "--encoder", tiny_clip).stderr
    (tmp_path / "pairs.jsonl").write_text(f"{pair}\n" * 20)
    file = json.loads(command("calibrate", tmp_path / "pairs.jsonl", "--encoder", tiny_clip, "--json").stdout)["file"]
    assert not any("calibration" in note for note in discod.compare(a, b, encoder=tiny_clip).notes)

    with open(file, "w") as damaged:
        damaged.write("[]")
    with pytest.raises(discod.DiscodError, match=r"calibration .* is damaged"):
        discod.compare(a, b, encoder=tiny_clip)


def test_a_describer_adds_phrases_that_are_judged_like_any_others(shapes, monkeypatch):
    from discod.naming import descriptions

    proposed = []
    propose = descriptions.proposed_phrases
    monkeypatch.setattr(
        descriptions, "proposed_phrases", lambda texts: proposed.extend(found := propose(texts)) or found
    )
    sets = shapes("red", "star", 1), shapes("red", "circle", 1)
    result = discod.compare(*sets, describe="HuggingFaceTB/SmolVLM-256M-Instruct")
    assert {"star", "circle"} <= {word for phrase in proposed for word in phrase.label.split()}
    assert [concept.label.split()[-1] for concept in firsts(result)] == ["red", "star", "circle"]


def test_the_table_fits_a_terminal(folder_of, command):
    sets = folder_of("training set", "red", "star"), folder_of("production", "red", "circle")
    rows = command("compare", *sets, columns=80).stdout.splitlines()[3:6]
    assert [row.split()[0] for row in rows] == ["Shared", "Only", "Only"]
    assert " ".join(rows[2].split()[-6:]) == "5 of 5 0 of 5"


def test_an_unlikely_word_is_no_headline_and_a_check_says_what_outnumbered_it(shapes):
    result = discod.compare(shapes("red", "star"), shapes("red", "circle"), check="star")
    first = replace(result.sets[0], distinct=[replace(result.sets[0].distinct[0], confidence=0.01)])
    assert "no good word" not in result._repr_html_()
    assert "no good word" in replace(result, sets=[first, result.sets[1]])._repr_html_()
    outnumbered = replace(result.checks[0], p_value=0.02, adjusted_p_value=0.06, holds=False)
    page = replace(result, checks=[outnumbered] * 3)._repr_html_()
    assert "Alone its difference would count (p = 0.020), but 3 words" in page


def test_an_everyday_word_for_scans_is_a_guess(shared):
    result = discod.compare(*sorted((shared / "wild/steel").iterdir()), about="material")
    assert all(concept.is_guess for concept in firsts(result))
