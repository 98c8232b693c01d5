"""Embedding on a Ray cluster. Workers fill the cache, which is keyed by content: a repeated task counts once."""

import logging
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from discod.encoders.backbone import BACKBONE, open_backbone
from discod.encoders.embed import embed_records, image_cache, load_for, pixel_cache
from discod.encoders.protocol import ImageEncoder
from discod.errors import DiscodError
from discod.inputs.images.decode import UnreadableImage, jpeg_step
from discod.inputs.images.packed import digest
from discod.inputs.images.pixels import measure
from discod.inputs.table import ImageTable
from discod.progress import Progress, counting
from discod.settings import DEFAULT_MODEL

log = logging.getLogger("discod")

_TASK_IMAGES, _GPU_TASK_IMAGES, _LOOKUP = 32, 256, 500
_GB_A_WORKER = 2
_STARTS_DASHBOARD = "ray._private.node.Node.start_api_server"


def require_ray() -> None:
    if not find_spec("ray"):
        raise DiscodError("This needs the ray extra: pip install 'discod[ray]'")


class Worker:
    def __init__(self, name: str, fingerprint: str, precision: str, device: str) -> None:
        from discod.encoders.pretrained import open_encoder

        self.encoder: ImageEncoder = (
            open_backbone(device, precision) if name == BACKBONE else open_encoder(name, device, precision)
        )
        if self.encoder.fingerprint != fingerprint:
            raise DiscodError(f"A worker has another version of {name}.")

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        digests: list[str] = []
        rows, measures = [], []
        for start in range(0, len(batch["path"]), self.encoder.batch_size):
            paths = [Path(os.fsdecode(path)) for path in batch["path"][start : start + self.encoder.batch_size]]
            with ThreadPoolExecutor(self.encoder.batch_size // 8) as readers:
                loaded = dict(zip(paths, readers.map(partial(load_for, self.encoder.input_size), paths), strict=True))
            # What a worker cannot read is left to the driver, which names it.
            if pictures := {path: image for path, image in loaded.items() if not isinstance(image, UnreadableImage)}:
                digests += map(digest, pictures)
                measures += [measure(image, jpeg_step(path))[0] for path, image in pictures.items()]
                rows += [row.tobytes() for row in embed_records(self.encoder, list(pictures.values()))]
        return {"sha256": digests, "record": rows, "pixels": measures}


def workers_precision(name: str, address: str) -> str:
    """The precision that a worker chooses for itself, on a GPU if the cluster has one."""
    with _connected(address) as ray:
        gpus = min(1, int(ray.cluster_resources().get("GPU", 0)))
        return ray.get(ray.remote(num_gpus=gpus)(_automatic_precision).remote(name))


def _automatic_precision(name: str) -> str:
    from discod.encoders.hardware import choose_device, choose_precision

    return choose_precision("auto", choose_device("auto"), int8_is_proven=name == DEFAULT_MODEL)


def embed_on_cluster(tables: Sequence[ImageTable], encoder: ImageEncoder, address: str, progress: Progress) -> None:
    cache = image_cache(encoder)
    new: dict[str, Path] = {}
    paths = [source for table in tables for source in table.images if isinstance(source, Path)]
    report = counting(progress, "Looking in the cache", len(paths))
    for start in range(0, len(paths), _LOOKUP):
        by_digest = {}
        for path in paths[start : start + _LOOKUP]:
            with suppress(OSError):  # named when the driver tries it
                by_digest[digest(path)] = path
        known = cache.get(list(by_digest))
        new |= {key: path for key, path in by_digest.items() if key not in known}
        report(min(start + _LOOKUP, len(paths)))
    if not new:
        return
    done: set[str] = set()
    with _connected(address) as ray:
        resources = ray.cluster_resources()
        gpus = 0 if encoder.precision == "int8" else int(resources.get("GPU", 0))
        if resources.get("GPU") and not gpus:
            log.warning("int8 runs on CPUs alone, so the cluster's GPUs stay idle.")
        size = _GPU_TASK_IMAGES if gpus else _TASK_IMAGES
        tasks = -(-len(new) // size)
        fitting = int(resources.get("memory", 0) / 1e9 / _GB_A_WORKER)
        workers = max(1, min(gpus or min(int(resources.get("CPU", 1)), fitting), tasks))
        model = (encoder.record.name, encoder.fingerprint, encoder.precision, "cuda" if gpus else "cpu")
        embedded = ray.data.from_arrow(_blocks(list(new.values()), size)).map_batches(
            Worker,
            fn_constructor_args=model,
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=workers, max_tasks_in_flight_per_actor=2),
            num_cpus=1,
            num_gpus=1 if gpus else 0,
        )
        report = counting(progress, "Embedding on Ray", len(new))
        for batch in embedded.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            if batch.num_rows:
                digests = batch["sha256"].to_pylist()
                cache.put(dict(zip(digests, batch["record"].to_pylist(), strict=True)))
                pixel_cache(encoder.input_size).put(dict(zip(digests, batch["pixels"].to_pylist(), strict=True)))
                done.update(digests)
                report(len(done))
    if left := len(new.keys() - done):
        log.warning("The workers could not read %d of the files; trying those here.", left)


def _blocks(paths: list[Path], size: int) -> list[Any]:
    import pyarrow as pa

    names = [os.fsencode(path) for path in paths]
    return [pa.table({"path": names[start : start + size]}) for start in range(0, len(names), size)]


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A connection that the calling program made is used as it is, and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":  # Ray's switch for loopback, on any system; it is read at import
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray
    import ray.data

    is_ours = not ray.is_initialized()
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        with redirect_stdout(sys.stderr):
            if is_ours:
                options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
                with _without_dashboard() if address == "local" else nullcontext():
                    ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield ray
    except (ray.exceptions.RayError, ConnectionError, ValueError, RuntimeError) as error:
        if "Version mismatch" in str(error):
            raise DiscodError(
                f"Ray at {address} needs the same versions here. {' '.join(str(error).split())}"
            ) from error
        cause = str(error).strip().splitlines()[-1:]
        raise DiscodError(f"Ray at {address} failed: {''.join(cause)} What was embedded is kept.") from error
    finally:
        if is_ours:
            ray.shutdown()


def _without_dashboard() -> AbstractContextManager[object]:
    """With no dashboard, that process only gathers usage statistics.

    Even with those off, it asks the clouds' metadata addresses where it runs, and Ray has no switch for that.
    """
    try:
        pkgutil.resolve_name(_STARTS_DASHBOARD)
    except (ImportError, AttributeError) as error:
        raise DiscodError(
            "This version of Ray cannot be kept from asking cloud metadata addresses, so --ray local is refused. "
            "Start a cluster yourself (ray start --head), and give its address."
        ) from error
    return patch(_STARTS_DASHBOARD)
