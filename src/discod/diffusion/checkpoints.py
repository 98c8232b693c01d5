"""Training that can be stopped and resumed."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from discod.diffusion.training import Trainer
from discod.errors import DiscodError
from discod.files import write_atomically

log = logging.getLogger("discod")

FORMAT = 1
_SECONDS_BETWEEN_WRITES = 20


@dataclass
class TrainingCheckpoint:
    """What a training job has done so far. Without a path it stays in memory, as in the benchmarks."""

    path: Path | None = None
    job: dict[str, Any] = field(default_factory=dict)  # the settings that a call must repeat in order to resume
    tensors: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def steps_done(self) -> int:
        return len(self.tensors.get("losses", ()))

    def write(self) -> None:
        if self.path:
            on_cpu = {name: tensor.cpu().contiguous() for name, tensor in self.tensors.items()}
            write_atomically(self.path, safetensors.torch.save(on_cpu, {"job": json.dumps(self.job)}))

    def remove(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)

    def train(self, trainer: Trainer, on_done: Callable[[int], None] = lambda steps: None) -> None:
        """Train from the saved step to the last one, writing the state at intervals and at Ctrl-C."""
        if self.steps_done:
            trainer.restore(self.tensors)
        last_write = time.monotonic()
        try:
            while not trainer.is_finished:
                trainer.step()
                self.tensors |= trainer.state()  # after every step, as Ctrl-C can arrive in the middle of the next
                if time.monotonic() - last_write > _SECONDS_BETWEEN_WRITES:
                    self.write()
                    last_write = time.monotonic()
                on_done(self.steps_done)
        except KeyboardInterrupt:
            if self.path:
                self.write()
                log.warning("Stopped after %d steps. Repeat the command to resume.", self.steps_done)
            raise


def open_checkpoint(folder: Path, job: dict[str, Any], overwrite: bool) -> TrainingCheckpoint:
    """The folder's checkpoint of this job, or an empty one. Another job's is dropped only with `overwrite`."""
    path, job = folder / "checkpoint.safetensors", {"format": FORMAT} | job
    if not path.exists():
        return TrainingCheckpoint(path, job)
    try:
        with safetensors.safe_open(path, "pt") as file:
            saved_job = json.loads(file.metadata()["job"])
        if saved_job == job:
            return TrainingCheckpoint(path, job, safetensors.torch.load(path.read_bytes()))
        cause = f"is unfinished work with other settings, {saved_job}: repeat them to resume, or"
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        cause = "is damaged:"
    if not overwrite:
        raise DiscodError(f"{path} {cause} start again (--overwrite).")
    return TrainingCheckpoint(path, job)
