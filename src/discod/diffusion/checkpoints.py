"""An unfinished refinement on disk."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from discod.errors import DiscodError
from discod.storage import write_atomically

FORMAT = 1


class Checkpoint:
    def __init__(self, folder: Path, job: dict[str, Any]) -> None:
        self.path = folder / "checkpoint.safetensors"
        self.job = {"format": FORMAT} | job

    def read(self, overwrite: bool) -> dict[str, torch.Tensor]:
        """What this same job has done so far. Another job's work is dropped only with `overwrite`."""
        if not self.path.exists():
            return {}
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                job = json.loads(file.metadata()["job"])
            if job == self.job:
                return safetensors.torch.load(self.path.read_bytes())
            cause = f"is an unfinished refinement with other settings, {job}: repeat them to resume, or"
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            cause = "is damaged:"
        if not overwrite:
            raise DiscodError(f"{self.path} {cause} start again (--overwrite).")
        return {}

    def write(self, tensors: dict[str, torch.Tensor]) -> None:
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(self.path, safetensors.torch.save(plain, {"job": json.dumps(self.job)}))

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
