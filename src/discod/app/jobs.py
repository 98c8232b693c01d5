"""Work that takes a while. One job runs at a time: the models carry hooks that two threads must not share."""

import logging
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from discod.encoders.cache import keeping_images_in
from discod.errors import DiscodError
from discod.progress import Progress

log = logging.getLogger("discod")


class _Cancelled(BaseException):
    """Not an Exception, so that nothing on its way out takes it for a failure."""


@dataclass
class Job:
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    stage: str = "Waiting"
    done: int = 0
    total: int = 0
    location: str | None = None  # the page to show, once it has ended well
    error: str | None = None
    is_cancelled: bool = False

    def report(self, stage: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise _Cancelled
        self.stage, self.done, self.total = stage, done, total


class Jobs:
    def __init__(self, tidy: Callable[[str], str]) -> None:
        """`tidy` is applied to error messages."""
        self.models_lock, self.by_id, self._tidy = threading.Lock(), dict[str, Job](), tidy

    def start(self, work: Callable[[Progress], str], cache: Path | None = None) -> Job:
        """`cache` is the folder for what is computed from the images, if it is not the usual one."""
        job = Job()
        self.by_id[job.id] = job
        threading.Thread(target=self._run, args=(job, work, cache), daemon=True).start()
        return job

    def stop_all(self) -> None:
        """Returns once nothing is running, or after some seconds."""
        for job in list(self.by_id.values()):
            job.is_cancelled = True
        self.models_lock.acquire(timeout=10)

    def _run(self, job: Job, work: Callable[[Progress], str], cache: Path | None) -> None:
        with self.models_lock, keeping_images_in(cache):
            try:
                job.report("Starting", 0, 0)
                job.location = work(job.report)
            except _Cancelled:
                job.error = "Stopped."
            except DiscodError as error:
                job.error = self._tidy(str(error))
            except Exception:
                log.exception("This is a bug in discod.")
                job.error = "discod failed. The terminal that runs the app has the details for a bug report."
