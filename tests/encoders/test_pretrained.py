import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from discod import DiscodError
from discod.encoders.pretrained import open_encoder

TEXTS = ["a red star", "A Photo of a much longer, striped thing"]


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_embeddings_are_those_of_transformers(family, tiny_clip, siglip, shapes):
    folder = tiny_clip if family == "clip" else siglip.files.folder
    pictures = [shapes("red", "star")[0].resize((300, 200)), shapes("blue", "circle")[0]]
    padding = {"padding": True} if family == "clip" else {"padding": "max_length", "max_length": 64}
    inputs = transformers.AutoProcessor.from_pretrained(folder)(
        text=TEXTS, images=pictures, return_tensors="pt", **padding
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(**inputs)
    encoder = open_encoder(folder, "cpu", "float32")
    np.testing.assert_allclose(encoder.embed_images(pictures), expected.image_embeds, atol=1e-4)
    np.testing.assert_allclose(encoder.embed_texts(TEXTS), expected.text_embeds, atol=1e-4)
    model = encoder.transformers_model
    by_vectors = model.embed_token_vectors([model.token_table[model.tokenize(text)] for text in TEXTS])
    np.testing.assert_allclose(by_vectors, expected.text_embeds, atol=1e-4)


@pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="int8 needs AVX2")
def test_int8_stays_near_float32_whatever_the_batch(shared):
    pictures = [Image.open(path).convert("RGB") for path in sorted((shared / "pairs/dreambooth/cat").iterdir())[:3]]
    exact, fast = (open_encoder(device="cpu", precision=precision) for precision in ("float32", "int8"))
    together = fast.embed_images(pictures)
    assert (together * exact.embed_images(pictures)).sum(1).min() > 0.98
    assert np.array_equal(together[0], fast.embed_images(pictures[:1])[0])
    assert np.array_equal(fast.embed_texts(TEXTS)[0], fast.embed_texts(TEXTS[:1])[0])
    assert (fast.embed_texts(TEXTS) * exact.embed_texts(TEXTS)).sum(1).min() > 0.995
    assert (fast.embed_patches(pictures[0]) * exact.embed_patches(pictures[0])).sum(-1).mean() > 0.95


def test_bfloat16_stays_near_float32(tiny_clip, shapes):
    half, exact = (
        open_encoder(tiny_clip, "cpu", name).embed_images(shapes("red", "star")) for name in ("bfloat16", "float32")
    )
    assert (half * exact).sum(1).min() > 0.99 and not np.array_equal(half, exact)


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (3, 40)])
def test_slivers_are_not_taken_for_channels(tiny_clip, size):
    sliver, square = open_encoder(tiny_clip, precision="float32").embed_images(
        [Image.new("RGB", s, "red") for s in (size, (9, 9))]
    )
    np.testing.assert_allclose(sliver, square, atol=1e-5)


def test_the_fingerprint_follows_the_content_and_not_the_place(tiny_clip, tmp_path):
    copy = shutil.copytree(tiny_clip, tmp_path / "copy")
    assert open_encoder(copy).fingerprint == open_encoder(tiny_clip).fingerprint
    path = copy / "preprocessor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"image_mean": [0, 0, 0]}))
    assert open_encoder(copy).fingerprint != open_encoder(tiny_clip).fingerprint


def test_unusable_models_are_refused_by_name(tiny_clip, tmp_path):
    copy = shutil.copytree(tiny_clip, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(DiscodError, match=r"Cannot load .*copy"):
        open_encoder(copy).embed_texts(["a"])
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(DiscodError, match="pickled weights are never loaded"):
        open_encoder(copy)
    (copy / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(DiscodError, match="'bert' model"):
        open_encoder(copy)


def test_an_overlong_text_is_refused(tiny_clip):
    with pytest.raises(DiscodError, match="at most 75"):
        open_encoder(tiny_clip).embed_texts(["a " * 100])


def test_a_token_that_is_part_of_a_character_is_shown_by_its_name(siglip):
    assert "<0xE2>" in map(siglip.transformers_model.token_text, range(300))


def test_the_backbone_agrees_with_transformers(shared):
    import torch
    from transformers import Dinov2Model

    from discod.encoders.backbone import SIDE, open_backbone

    pictures = [Image.open(file).resize((SIDE, SIDE)) for file in sorted(shared.glob("scenes/*/00.jpg"))]
    pixels = (np.stack(pictures) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    plain = open_backbone("cpu", "float32")
    with torch.no_grad():
        output = Dinov2Model.from_pretrained(plain.weights.parent)(torch.tensor(pixels).float().permute(0, 3, 1, 2))
    tokens = output.last_hidden_state
    wanted = torch.nn.functional.normalize(torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)).numpy()
    for backbone, least in ((plain, 0.999), (open_backbone("cpu"), 0.97)):
        found = backbone.embed_images(pictures).astype(np.float32)
        assert np.min(np.sum(found * wanted, 1) / np.linalg.norm(found, axis=1)) > least
