"""A LoRA's folder: its weights in two layouts, its record, and its checkpoint. See docs/formats.md."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from discod.captions.wording import Captions
from discod.diffusion.pipeline_files import PipelineFiles
from discod.files import file_digest, only_writer, own_record, require_replaceable, write_together
from discod.settings import LoraSettings

if TYPE_CHECKING:
    from discod.diffusion.checkpoints import TrainingCheckpoint
    from discod.diffusion.lora import TrainedLora

FORMAT, RECORD = 1, "lora.json"
DIFFUSERS_FILE, KOHYA_FILE = "pytorch_lora_weights.safetensors", "kohya.safetensors"
LORA_FILES = (RECORD, DIFFUSERS_FILE, KOHYA_FILE)


def require_usable_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder with a LoRA that discod did not write, or with one of its own unless `overwrite`."""
    require_replaceable(folder, LORA_FILES, LORA_FILES if own_record(folder / RECORD, "lora") else (), overwrite)


def lora_name(subject: str) -> str:
    return "-".join(re.findall(r"\w+", subject.lower()[:60])) or "subject"


def default_lora_folder(subject: str, plain: bool, run: Path | None) -> Path:
    """Inside the run if there is one, and otherwise in the working folder."""
    slug = lora_name(subject) + ("-plain" if plain else "")
    return run / "lora" / slug if run else Path(f"{slug}-lora").absolute()


@dataclass(frozen=True)
class LoraJob:
    """What a LoRA is trained from, and where it goes."""

    folder: Path
    subject: str
    captions: Captions
    pipeline_files: PipelineFiles
    settings: LoraSettings
    seed: int
    overwrite: bool

    @cached_property
    def photo_records(self) -> list[dict[str, str]]:
        return [
            {"file": photo.name, "sha256": file_digest(photo), "caption": caption}
            for photo, caption in self.captions.items()
        ]

    def open_checkpoint(self) -> "TrainingCheckpoint":
        from discod.diffusion.checkpoints import open_checkpoint

        inputs = json.dumps([self.photo_records, self.pipeline_files.fingerprint])
        identity = {"seed": self.seed, "photos, captions and model": hashlib.sha256(inputs.encode()).hexdigest()[:12]}
        return open_checkpoint(self.folder, asdict(self.settings) | identity, self.overwrite)

    def save(self, lora: "TrainedLora", model_family: str) -> list[Path]:
        model = self.pipeline_files
        record = {
            "format": FORMAT,
            "kind": "lora",
            "subject": self.subject,
            "model": {"name": model.name, "family": model_family, "fingerprint": model.fingerprint},
            "settings": asdict(self.settings),
            "seed": self.seed,
            "photos": self.photo_records,
            "losses": [round(loss, 5) for loss in lora.losses],
        }
        contents = {
            DIFFUSERS_FILE: lora.diffusers_file,
            KOHYA_FILE: lora.kohya_file,
            RECORD: json.dumps(record, indent=1).encode(),
        }
        with only_writer(self.folder):
            require_usable_folder(self.folder, self.overwrite)
            write_together(self.folder, contents)
        return [self.folder / name for name in contents]
