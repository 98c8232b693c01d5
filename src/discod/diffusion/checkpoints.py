"""Unfinished training on disk."""

import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import safetensors.torch
import torch

from discod.errors import DiscodError
from discod.files import write_atomically

log = logging.getLogger("discod")

FORMAT = 1
_SECONDS_BETWEEN = 20


class Trainer(Protocol):
    losses: list[float]

    def step(self) -> None: ...
    def state(self) -> dict[str, torch.Tensor]: ...
    def restore(self, tensors: dict[str, torch.Tensor]) -> None: ...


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
            cause = f"is unfinished work with other settings, {job}: repeat them to resume, or"
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
            cause = "is damaged:"
        if not overwrite:
            raise DiscodError(f"{self.path} {cause} start again (--overwrite).")
        return {}

    def write(self, tensors: dict[str, torch.Tensor]) -> None:
        plain = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(self.path, safetensors.torch.save(plain, {"job": json.dumps(self.job)}))

    def train(
        self, trainer: Trainer, steps: int, saved: dict[str, torch.Tensor], on_done: Callable[[int], None]
    ) -> None:
        """Go on from `saved` to the last step, writing now and then and at Ctrl-C."""
        if "losses" in saved:
            trainer.restore(saved)
        written = time.monotonic()
        try:
            while len(trainer.losses) < steps:
                trainer.step()
                saved = saved | trainer.state()  # a copy, as Ctrl-C can arrive in the middle of the next step
                if time.monotonic() - written > _SECONDS_BETWEEN:
                    self.write(saved)
                    written = time.monotonic()
                on_done(len(trainer.losses))
        except KeyboardInterrupt:
            self.write(saved)
            log.warning("Stopped after %d steps; the same command resumes.", len(saved.get("losses", ())))
            raise

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
