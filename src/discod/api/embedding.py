"""Choose the encoder for some tables, and embed those that are still images."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from discod.encoders.cluster import embed_on_cluster, workers_precision
from discod.encoders.embed import embed_set, given_features
from discod.encoders.pretrained import PretrainedEncoder, open_encoder
from discod.encoders.regions import region_model
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.table import ImageTable
from discod.options import Location
from discod.progress import Progress
from discod.settings import DEFAULT_MODEL
from discod.vocabulary.table import Vocabulary


def open_encoder_for(
    tables: Sequence[ImageTable], named: Location | None, device: str, precision: str, ray: str | None = None
) -> PretrainedEncoder:
    """A reference decides the model and its precision, since another precision would itself pass for drift."""
    saved = {table.name: table.given.model for table in tables if table.given and table.given.model}
    if first := next(iter(saved.values()), None):
        named, precision = named or first.name, first.precision if precision == "auto" else precision
        device = "cpu" if (device, precision) == ("auto", "int8") else device
    if named is None and any(table.given for table in tables):
        raise DiscodError(f"Name the model that made the embeddings (--encoder), such as {DEFAULT_MODEL}.")
    encoder = open_encoder(named or DEFAULT_MODEL, device, precision)
    if precision == "auto" and ray not in (None, "local"):  # the cluster's hardware decides, and not this machine's
        theirs = workers_precision(encoder.files.name, str(ray))
        with suppress(DiscodError):  # this machine embeds the texts, and may lack int8
            encoder = open_encoder(encoder.files.name, device, theirs)
    for name, model in saved.items():
        if (model.fingerprint, model.precision) != (encoder.fingerprint, encoder.precision):
            raise DiscodError(
                f"The reference {name} was saved with {model.name} in {model.precision}, and this run uses another "
                "model or precision. Use the same, or save the reference again."
            )
    return encoder


def require_width(tables: Sequence[ImageTable], words: Vocabulary, model: PretrainedEncoder) -> None:
    for table in tables:
        if table.given and (width := table.given.embeddings.shape[1]) != (wanted := words.embeddings.shape[1]):
            raise DiscodError(
                f"The embeddings of {table.name} are {width} wide, and those of {model.record.name} are {wanted}."
            )


def embed_tables(
    tables: Sequence[ImageTable], model: PretrainedEncoder, ray: str | None, progress: Progress
) -> list[EmbeddedSet]:
    """Return each table's features. Unless all have regions none has, or the two ways to count would pass for drift."""
    if ray is not None:
        embed_on_cluster([table for table in tables if not table.given], model, ray, progress)
    sets = [
        given_features(table) if table.given else embed_set(table, model, progress, measure=True) for table in tables
    ]
    regions = region_model(model.fingerprint)
    if regions and all(images.regions_version == regions.version for images in sets):
        return sets
    return [replace(images, regions=None, regions_version="") for images in sets]
