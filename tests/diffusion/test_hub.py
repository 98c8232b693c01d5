"""Fetching models with the real hub client, from a small hub on loopback."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import huggingface_hub
import pytest
import torch
import transformers
from diffusers import DiffusionPipeline

import discod
from discod.diffusion.model import open_model
from discod.diffusion.pipeline_files import find_pipeline
from discod.encoders.describer import Describer
from discod.encoders.pretrained import open_encoder

NAME = "someone/model"


def digest(data):
    return hashlib.sha1(data).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch, empty_cache):
    """A dict from each revision of NAME to the folder that it serves."""
    revisions = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, action, revision, *name = (unquote(part) for part in urlparse(self.path).path.split(NAME)[1].split("/"))
            folder = next(
                (folder for key, folder in revisions.items() if revision in (key, digest(key.encode()))), None
            )
            if folder is None:
                return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
            commit = next(digest(key.encode()) for key in revisions if revisions[key] == folder)
            files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.*")}
            if action == "resolve":
                content = files["/".join(name)]
                return self.answer(200, content, {"X-Repo-Commit": commit, "ETag": digest(content)})
            tree = [
                {"type": "file", "path": key, "size": len(data), "oid": digest(data)} for key, data in files.items()
            ]
            info = {"id": NAME, "sha": commit, "siblings": [{"rfilename": key} for key in files]}
            return self.answer(200, json.dumps(tree if action == "tree" else info).encode(), {})

        do_HEAD = do_GET

        def answer(self, status, content, headers):
            self.send_response(status)
            for header in (headers | {"Content-Length": len(content)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        options = {"endpoint": f"http://127.0.0.1:{server.server_port}", "cache_dir": tmp_path / "hub", "token": False}
        monkeypatch.setattr(huggingface_hub, "snapshot_download", partial(huggingface_hub.snapshot_download, **options))
        yield revisions
        server.shutdown()


def go_offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def test_sdxl_as_diffusers_caches_it_works_offline(hub, tiny, tmp_path, monkeypatch):
    hub["main"] = shutil.copytree(tiny["sdxl"], tmp_path / "served")
    shutil.copytree(hub["main"] / "vae", hub["main"] / "vae_1_0")
    huggingface_hub.snapshot_download(NAME, ignore_patterns=["vae_1_0/*", "sampling.json"])
    go_offline(monkeypatch)
    assert open_model(find_pipeline(NAME)).family == "sdxl"


def test_a_partial_download_is_completed_or_its_tokenizer_is_named(hub, tiny_clip, monkeypatch):
    hub["main"] = tiny_clip
    huggingface_hub.snapshot_download(NAME, ignore_patterns=["tokenizer*", "vocab*", "merges*"])
    with monkeypatch.context() as patch:
        go_offline(patch)
        with pytest.raises(discod.DiscodError, match="tokenizer"):
            open_encoder(NAME)
    first, second = open_encoder(NAME).embed_texts(["cat", "dog"])
    assert first @ second < 0.999


def test_a_folder_with_no_tokenizer_is_refused(tiny, tiny_clip, tmp_path, command, folder_of, run):
    encoder = shutil.copytree(tiny_clip, tmp_path / "clip", ignore=shutil.ignore_patterns("tok*", "vocab*", "merges*"))
    done = command("compare", folder_of("a", "red", "star"), folder_of("b", "red", "circle"), "--encoder", encoder)
    assert (done.returncode, "has no tokenizer" in done.stderr) == (2, True)
    model = shutil.copytree(tiny["sdxl"], tmp_path / "xl", ignore=shutil.ignore_patterns("tokenizer_2"))
    done = command("draw", run, "--diffusion", model)
    assert (done.returncode, "has no tokenizer_2" in done.stderr) == (2, True)


def test_safetensors_on_another_revision(hub, tiny_clip, tmp_path):
    hub["main"] = shutil.copytree(tiny_clip, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    hub["refs/pr/3"] = tiny_clip
    with pytest.raises(discod.DiscodError, match="NAME@REVISION"):
        open_encoder(NAME)
    with pytest.raises(discod.DiscodError, match="no revision 'v9'"):
        open_encoder(f"{NAME}@v9")
    assert open_encoder(f"{NAME}@refs/pr/3").fingerprint == open_encoder(tiny_clip).fingerprint


def test_a_pipeline_with_only_fp16_files_is_fetched(hub, tiny, tmp_path):
    DiffusionPipeline.from_pretrained(tiny["sd1"]).to(torch.float16).save_pretrained(tmp_path / "half", variant="fp16")
    hub["main"] = tmp_path / "half"
    assert open_model(find_pipeline(NAME)).family == "sd1"


def test_an_encoder_with_only_fp16_files_is_fetched(hub, tiny_clip, tmp_path):
    hub["main"] = shutil.copytree(tiny_clip, tmp_path / "half")
    (hub["main"] / "model.safetensors").rename(hub["main"] / "model.fp16.safetensors")
    assert open_encoder(NAME).embed_texts(["cat"]) == pytest.approx(open_encoder(tiny_clip).embed_texts(["cat"]))


@pytest.mark.parametrize("lost", ["model-00002-*", "*.index.json"])
def test_a_sharded_download_that_was_cut_off_is_taken_up_again(hub, tiny_clip, tmp_path, lost):
    hub["main"] = shutil.copytree(tiny_clip, tmp_path / "sharded", ignore=shutil.ignore_patterns("*.safetensors"))
    transformers.CLIPModel.from_pretrained(tiny_clip).save_pretrained(hub["main"], max_shard_size="100KB")
    (file,) = open_encoder(NAME).files.folder.glob(lost)
    file.unlink()
    assert open_encoder(NAME).files.folder == file.parent and file.exists()

    next(hub["main"].glob(lost)).unlink()
    with pytest.raises(discod.DiscodError, match="only some of the files"):
        open_encoder(hub["main"])


@pytest.mark.parametrize("kind", ["qwen2_5_vl", "smolvlm"])
def test_a_describer_that_needs_torchvision_is_refused_before_its_weights_come(hub, tmp_path, monkeypatch, kind):
    monkeypatch.setattr("discod.encoders.describer.find_spec", lambda name: None)
    hub["main"] = tmp_path / "served"
    hub["main"].mkdir()
    files = {"config.json": json.dumps({"model_type": kind}), "chat_template.jinja": "", "model.safetensors": "large"}
    for name, content in files.items():
        (hub["main"] / name).write_text(content)
    with pytest.raises(discod.DiscodError, match="needs torchvision"):
        Describer(NAME, "cpu")
    assert not list((tmp_path / "hub").rglob("model.safetensors"))


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
def test_only_the_unet_that_will_be_used_is_fetched_and_a_forecast_comes_first(
    hub, tiny, run, tmp_path, caplog, precision
):
    hub["main"] = shutil.copytree(tiny["sdxl"], tmp_path / "both")
    DiffusionPipeline.from_pretrained(tiny["sdxl"]).to(torch.float16).save_pretrained(hub["main"], variant="fp16")
    discod.draw(run, "{a}", diffusion=NAME, precision=precision, count=1, steps=1)
    fetched = {file.parent.name: ".fp16" in file.name for file in (tmp_path / "hub").rglob("*.safetensors")}
    assert fetched == {"unet": precision != "float32", "vae": False, "text_encoder": False, "text_encoder_2": False}
    assert "will need about 0.0 of" in caplog.text and "for a picture" in caplog.text


@pytest.mark.parametrize(
    ("gigabytes", "advice"), [(8, r"Try --low-memory\."), (4, "--precision bfloat16"), (1, "more memory")]
)
def test_a_model_that_cannot_fit_is_refused_before_its_weights_come(
    hub, tiny, run, tmp_path, monkeypatch, gigabytes, advice
):
    hub["main"] = shutil.copytree(tiny["sd1"], tmp_path / "large")
    (hub["main"] / "unet/config.json").write_text(
        json.dumps({"sample_size": 64, "cross_attention_dim": 768})
    )  # SD 1.5's
    monkeypatch.setattr("discod.diffusion.preflight.Preflight._available", gigabytes)
    with pytest.raises(discod.DiscodError, match=rf"needs about 9\.2 GB.*{advice}"):
        discod.refine(run, diffusion=NAME, device="cpu")
    assert not list((tmp_path / "hub").rglob("*.safetensors"))
