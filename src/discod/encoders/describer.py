"""A vision-language model that says what a picture shows. What it says is cached, like embeddings."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from discod.encoders.cache import Cache
from discod.encoders.model_files import Parts, fingerprint, loading, matching, require_parts, snapshot, tokenizer_parts
from discod.errors import DiscodError
from discod.inputs.embedded import Picture
from discod.inputs.images.decode import decode
from discod.progress import Progress, counting

_QUESTION = "Describe this picture in one short sentence."
_MAX_TOKENS = 32
_SIDE = 512  # more pixels cost time and add little to one sentence
# No pickles and no code.
_SETTINGS = [
    "*config.json",
    "tokenizer.json",
    "*tokens*.json",
    "vocab.json",
    "merges.txt",
    "*.model",
    "chat_template.*",
]
_WEIGHTS = ["model.safetensors", "model-*.safetensors", "model.safetensors.index.json"]


class Describer:
    def __init__(self, name: str | os.PathLike[str], device: str) -> None:
        self.name, self.device = os.fspath(name), device
        self.folder = Path(self.name).expanduser()
        if not self.folder.is_dir():
            self.folder = snapshot(self.name, _SETTINGS, self._parts)
        require_parts(self.name, self.folder, self._parts(self.folder))
        self._cache = Cache(f"descriptions/1/{fingerprint(matching(self.folder, _SETTINGS + _WEIGHTS))}")

    def describe(self, pictures: Sequence[Picture], progress: Progress) -> list[str]:
        known = self._cache.get([picture.sha256 for picture in pictures])
        report = counting(progress, "Describing", len(pictures))
        for done, picture in enumerate(pictures, 1):
            if picture.sha256 not in known:
                known[picture.sha256] = self._sentence(picture).encode()
                self._cache.put({picture.sha256: known[picture.sha256]})
            report(done)
        return [known[picture.sha256].decode() for picture in pictures]

    def _parts(self, folder: Path) -> Parts:
        if not any(b"chat_template" in path.name.encode() + path.read_bytes() for path in matching(folder, _SETTINGS)):
            raise DiscodError(f"{self.name} has no chat template; --describe needs a vision-language chat model.")
        if not find_spec("torchvision") and _reads_video(folder):
            raise DiscodError(f"{self.name} needs torchvision: install the one that matches your torch.")
        return {"weights": _WEIGHTS, **tokenizer_parts()}

    def _sentence(self, picture: Picture) -> str:
        processor, model = self._loaded
        image = decode(picture.source, at_least=_SIDE).copy()
        image.thumbnail((_SIDE, _SIDE))
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _QUESTION}]}]
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
        lacks_start = not ((start := processor.tokenizer.bos_token) and prompt.startswith(start))  # Gemma's has it
        inputs = processor(text=prompt, images=[image], return_tensors="pt", add_special_tokens=lacks_start)
        inputs = inputs.to(model.device, model.dtype)
        ids = model.generate(**inputs, max_new_tokens=_MAX_TOKENS, do_sample=False)
        return processor.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import transformers

        with loading(self.name, transformers.logging):
            processor = transformers.AutoProcessor.from_pretrained(self.folder, trust_remote_code=False)
            if hasattr(processor.image_processor, "do_image_splitting"):  # SmolVLM would read 17 tiles of each picture
                processor.image_processor.do_image_splitting = False
            model = transformers.AutoModelForImageTextToText.from_pretrained(
                self.folder,
                dtype="float32" if self.device == "cpu" else "auto",
                use_safetensors=True,
                trust_remote_code=False,
            )
        return processor, model.to(self.device).eval()


def _reads_video(folder: Path) -> bool:
    """The processors of such models, Qwen-VL and SmolVLM2 among them, do not load without torchvision."""
    from transformers.models.auto.video_processing_auto import VIDEO_PROCESSOR_MAPPING_NAMES

    kinds = (json.loads(path.read_bytes()).get("model_type") for path in matching(folder, ["config.json"]))
    return any(kind in VIDEO_PROCESSOR_MAPPING_NAMES for kind in kinds)
