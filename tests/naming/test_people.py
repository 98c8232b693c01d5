"""What is said of people."""

import json
import re

import numpy as np
import pytest

import discod
from discod.naming.shortlist import jobs_without_signs
from discod.vocabulary.phrasebook import load_phrasebook


@pytest.mark.slow
def test_apparent_sex_and_age_are_named(shared):
    entries = list(map(json.loads, (shared / "captioned/captions.jsonl").read_text().splitlines()))

    def photos(word):
        said = (
            entry
            for entry in entries
            if all(re.search(rf"^a (\w+ )?{word} ", text.lower()) for text in entry["captions"])
        )
        return [shared / "captioned" / entry["image"] for entry in said][:15]

    result = discod.compare(photos("man"), photos("girl"))
    assert [found.distinct[0].label for found in result.sets] == ["man", "girl"]


def test_a_job_needs_its_clothes_tools_or_place(siglip):
    vocabulary = load_phrasebook(siglip).vocabulary
    labels = np.array([word.label for word in vocabulary.words])

    def unsaid(*shown):
        return {*labels[jobs_without_signs(np.isin(labels, shown) * 1.0, vocabulary)]} & {"judge", "chef", "man"}

    assert unsaid("face", "person", "portrait", "man", "smiling", "judge", "chef") == {"judge", "chef"}
    assert unsaid("man", "courtroom") == {"chef"}
