import math

import pytest
import torch

import discod
from discod.encoders.pretrained import open_encoder
from discod.naming.pez import fit_loss, information_loss, pez

pytestmark = pytest.mark.slow


@pytest.fixture
def encoder(tiny_clip):
    return open_encoder(tiny_clip, "cpu", "float32").transformers_model


@pytest.fixture
def sets(encoder):
    """Sets that some prompt describes exactly."""
    return [encoder.embed_texts([text]) for text in ("s t a b", "s t x y")]


def misfit(result, encoder, sets):
    shared, *distinct = (runs[0] for runs in result.ranked)
    texts = encoder.embed_token_vectors([encoder.token_table[list(shared + ids)] for ids in distinct])
    return fit_loss(texts, torch.cat([torch.tensor(rows) for rows in sets])).sum().item()


def test_information_loss_is_the_cross_entropy_with_uniform():
    loss = information_loss(torch.tensor([[[2.0, 0.0]]]), torch.eye(2))
    assert loss.item() == pytest.approx(math.log(1 + math.e) - 0.5)


def test_steps_lower_the_loss_and_a_seed_repeats_them(encoder, sets):
    start, end, again = (
        pez(sets, encoder, discod.PezSettings(steps, 0.01, 2, patience=150), seed=1) for steps in (1, 150, 150)
    )
    assert misfit(end, encoder, sets) < misfit(start, encoder, sets) / 2
    assert end == again


def test_a_prompt_is_embedded_once_and_settled_tokens_end_the_run(encoder, sets, monkeypatch):
    prompts, embed = [], encoder.embed_token_vectors
    monkeypatch.setattr(encoder, "embed_token_vectors", lambda batch: prompts.extend(batch) or embed(batch))
    result = pez(sets, encoder, discod.PezSettings(learning_rate=1e-6, restarts=3, patience=25), seed=0)
    assert (result.steps_done, result.was_stopped, len(prompts)) == (26, False, 3 * len(sets))


def test_a_low_temperature_lets_the_regulariser_tell_tokens_apart(siglip):
    table = torch.nn.functional.normalize(siglip.transformers_model.token_table, dim=-1)
    flat, acting = (information_loss(table[::200, None], table, temperature).std() for temperature in (1, 0.1))
    assert flat < 0.002 and acting > 0.02


def test_ctrl_c_keeps_the_best_so_far(tiny_clip, shapes):
    def interrupt(stage, done, total):
        if (stage, done) == ("PEZ", 7):
            raise KeyboardInterrupt

    def run(**options):
        return discod.compare(
            shapes("red", "star", 14), shapes("red", "triangle", 14), encoder=tiny_clip, method="pez", **options
        )

    stopped, short = run(progress=interrupt), run(pez=discod.PezSettings(steps=7))
    assert stopped.settings["pez"]["steps_done"] == 7
    assert "stopped after 7 of 1000 steps" in stopped._repr_html_() and "stopped" not in " ".join(short.notes)
    assert stopped.shared == short.shared
    assert stopped.sets[0].distinct[0].separation is not None


def test_tokens_and_templates_on_the_real_model(shapes, siglip, tmp_path):
    settings = discod.PezSettings(steps=2, tokens=3, templates=("a photo of {shared} with a {distinct}",))
    result = discod.compare(shapes("red", "star"), shapes("red", "circle"), method="pez", pez=settings)
    concept = result.sets[1].distinct[0]
    assert concept.label == " ".join(map(siglip.transformers_model.token_text, concept.tokens.ids))
    assert (len(concept.tokens.ids), concept.tokens.tokenizer) == (3, result.model.name)
    result.save(tmp_path)
    assert discod.load(tmp_path).sets[1].distinct[0] == concept


@pytest.mark.parametrize(
    "bad",
    [
        {"steps": 0},
        {"tokens": 99},
        {"temperature": 0},
        {"restarts": 0},
        {"learning_rate": math.nan},
        {"templates": ("{shared}",)},
    ],
)
def test_bad_settings(bad):
    with pytest.raises(discod.DiscodError):
        discod.PezSettings(**bad)
