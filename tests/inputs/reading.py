"""Data as each command reads it, with no model."""

from pathlib import Path

import discod
from discod.inputs.predictions import AuditColumns, read_for_audit
from discod.inputs.sets import read_set
from discod.settings import DataOptions


def audited(data, classes=(), unit=None, image_folder=None, **columns):
    options = DataOptions(unit=unit, image_folder=image_folder, classes=classes)
    return read_for_audit(data, options, AuditColumns(**columns))


def as_one_set(data):
    return read_set(data, "A", DataOptions())


def inspected(data, **options):
    return discod.inspect(data, sample=0, **options)


def rows_of(found):
    """Each image of an inspection as "split class file"."""
    rows = ((image.split, image.class_name, Path(image.path).name) for image in found.images)
    return sorted(" ".join(filter(None, row)) for row in rows)
