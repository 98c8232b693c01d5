"""A run and a diffusion model, opened together for `refine`, `draw`, `attend` or `edit`."""

import hashlib
import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
from PIL import Image

from discod.diffusion.pipeline_files import WITH_LESS_MEMORY, PipelineFiles, find_pipeline
from discod.errors import DiscodError, short_of_memory
from discod.files import write_atomically, writing_to
from discod.inputs.images.packed import is_unchanged
from discod.options import Location
from discod.results.comparison.diffusion_record import (
    FOLDER,
    Embedding,
    ModelRecord,
    Record,
    Refinement,
    digest,
    read_records,
    write_record,
)
from discod.results.comparison.record import Concept, ImageRecord, first_concepts
from discod.results.comparison.result import Comparison
from discod.results.folder import RECORDS
from discod.results.records import relative_path
from discod.settings import DEFAULT_DIFFUSION, DiffusionJob, RefineSettings

if TYPE_CHECKING:
    from discod.diffusion.model import DiffusionModel
    from discod.diffusion.stage2 import Stage2Result
    from discod.diffusion.text import Vectors

log = logging.getLogger("discod")


class Run:
    """A saved comparison. Opening it loads no model, so that mistakes are reported at once."""

    def __init__(self, location: Location) -> None:
        if isinstance(location, Comparison):
            raise DiscodError("Save the comparison first, and give its folder.")
        path = Path(location).expanduser().resolve()
        self.folder = path.parent if path.is_file() else path
        self.comparison = Comparison._load(self.folder / RECORDS["comparison"], verify=False)
        self.concepts: dict[str, Concept] = first_concepts(self.comparison)
        self.digest = digest(self.comparison)

    @property
    def records(self) -> dict[Path, Record]:
        """This comparison's diffusion records by folder: those with a refinement first, then by most recent use."""
        records = read_records(self.folder)
        folders = [folder for folder, record in records.items() if record.comparison == self.digest]
        folders.sort(key=lambda folder: records[folder].refinement is None)
        return {folder: records[folder] for folder in folders}

    def require_images(self, images: Sequence[ImageRecord]) -> None:
        if not all(image.sha256 for image in images):
            raise DiscodError("This needs images, and the run was made from embeddings.")
        if lost := [image.path for image in images if not is_unchanged(image.path, image.sha256)]:
            raise DiscodError(f"Missing or changed since the run: {len(lost)} of its images, such as {lost[0]}")

    def latest_model(self, base: Location | None) -> tuple[Location | None, Location | None]:
        """The name of the model in the first of `records`, if any, and its base unless one is given."""
        if latest := next(iter(self.records.values()), None):
            return self._resolved(latest.model.name), base or self._resolved(latest.model.base)
        return None, base

    @contextmanager
    def working_with(
        self, diffusion: Location | None, base: Location | None, job: DiffusionJob
    ) -> Iterator["Workspace"]:
        """Lock the run and load a model: the named one, or else the run's latest, or else the default."""
        if diffusion is None:
            diffusion, base = self.latest_model(base)
        pipeline_files = find_pipeline(diffusion or DEFAULT_DIFFUSION, base, job)

        from discod.diffusion.model import open_model

        with writing_to(self.folder):
            try:
                lock = filelock.FileLock(self.folder / ".discod-working.lock").acquire(blocking=False)
            except filelock.Timeout as error:
                raise DiscodError(f"Another discod command is working on {self.folder}.") from error
            with lock, short_of_memory(WITH_LESS_MEMORY):
                model = open_model(pipeline_files, job.device, job.precision, job.low_memory)
                yield Workspace(self, pipeline_files, model)

    def stored_name(self, name: str) -> str:
        """A model's path is stored relative to the run, so that the two can be moved together."""
        return f"./{relative_path(name, self.folder)}" if os.path.isabs(name) else name

    def _resolved(self, name: str | None) -> str | None:
        return os.path.normpath(self.folder / name) if name and name.startswith(".") else name


@dataclass
class Workspace:
    run: Run
    pipeline_files: PipelineFiles
    model: "DiffusionModel"

    @cached_property
    def folder(self) -> Path:
        """Each model and comparison has a separate folder, so that nothing made earlier is replaced."""
        for folder, record in self.run.records.items():
            if record.model.fingerprint == self.pipeline_files.fingerprint:
                return folder
        name = re.sub(r"[^a-z0-9]+", "-", Path(self.pipeline_files.name).name.removesuffix(".safetensors").lower())
        key = hashlib.sha256((self.pipeline_files.fingerprint + self.run.digest).encode()).hexdigest()
        return self.run.folder / FOLDER / f"{name[:60]}-{key[:8]}".lstrip("-")

    @cached_property
    def record(self) -> Record:
        files, stored = self.pipeline_files, self.run.stored_name
        base = files.base and stored(files.base)
        model = ModelRecord(stored(files.name), base, self.model.family, self.model.text.widths, files.fingerprint)
        record = self.run.records.get(self.folder, Record(self.run.digest, model))
        record.model = model
        return record

    def words(self) -> "Vectors":
        """The concepts as stage 1 left them."""
        return {name: self.model.text.concept_vectors(concept) for name, concept in self.run.concepts.items()}

    def vectors(self, before: bool) -> tuple["Vectors", bool]:
        """The concepts, and whether they are refined. Embeddings from another model of the family are accepted."""
        from discod.diffusion.embedding_files import read_embedding

        records = self.run.records
        refined = [(folder, record.model, record.refinement) for folder, record in records.items() if record.refinement]
        if before or not refined:
            return self.words(), False
        wanted = self.record.model
        fitting = [entry for entry in refined if (entry[1].family, entry[1].widths) == (wanted.family, wanted.widths)]
        if not fitting:
            other = refined[0][1]
            raise DiscodError(
                f"The concepts were refined for another family, {other.family} ({other.name}, width "
                f"{sum(other.widths)}), and this model is {wanted.family} (width {sum(wanted.widths)}). "
                "Refine them with it, or use the plain words (--before)."
            )
        folder, made_with, refinement = min(fitting, key=lambda entry: entry[0] != self.folder)
        if folder != self.folder:
            log.warning("Using the embeddings that were refined with %s.", made_with.name)
        files = {embedding.placeholder: folder / embedding.file for embedding in refinement.embeddings}
        return {name: read_embedding(file, self.model) for name, file in files.items()}, True

    def save_refinement(self, result: "Stage2Result", settings: RefineSettings, seed: int) -> Refinement:
        from discod.diffusion.embedding_files import file_stem, token_of, write_embedding

        embeddings, record = [], self.record
        for name, vectors in result.vectors.items():
            label, gain = result.starts[name].label, result.gains.get(name)
            file = f"embeddings/{file_stem(label, name)}.safetensors"
            write_embedding(self.folder / file, vectors, self.model)
            embeddings.append(Embedding(name, label, token_of(Path(file)), file, gain and round(gain, 4)))
        record.refinement = Refinement(embeddings, settings, seed, [round(loss, 5) for loss in result.losses])
        # Pictures that were made with earlier embeddings are taken out of the report. Their files are kept.
        record.drawings = [drawing for drawing in record.drawings if not drawing.refined]
        record.attention = [entry for entry in record.attention if not entry.refined]
        record.edits = [edit for edit in record.edits if not edit.refined]
        self.save()
        return record.refinement

    def save_picture(self, picture: Image.Image, stem: str) -> str:
        """Save a picture under a name that ends in its digest, so that no other is ever overwritten."""
        file = io.BytesIO()
        picture.info.clear()
        picture.save(file, "PNG")
        name = f"{stem}-{hashlib.sha256(file.getvalue()).hexdigest()[:8]}.png"
        write_atomically(self.folder / name, file.getvalue())
        return name

    def save(self) -> None:
        self.record.order = 1 + max((record.order for record in self.run.records.values()), default=0)
        write_record(self.folder, self.record)
        self.run.comparison._renew_report(self.run.folder)
