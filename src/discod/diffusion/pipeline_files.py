"""Find a Stable Diffusion model by hub name, folder or single checkpoint, and refuse other families."""

import json
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import safetensors

from discod.encoders.model_files import fingerprint, loading, matching, snapshot
from discod.errors import DiscodError
from discod.settings import DEFAULT_DIFFUSION, PAPER_DIFFUSION, XL_DIFFUSION

SD, SDXL = "StableDiffusionPipeline", "StableDiffusionXLPipeline"
SUPPORTED = "discod takes text-to-image Stable Diffusion 1.x, 2.x and XL"
MISSING_EXTRA = "This needs the diffusion extra: pip install 'discod[diffusion]'"

_SETTINGS = ["model_index.json", "sampling.json", "*/*config.json", "tokenizer*/*.json", "tokenizer*/merges.txt"]
_WEIGHTS = {"unet": "diffusion_pytorch_model", "vae": "diffusion_pytorch_model", "text_encoder": "model"}
_LIBRARIES = (None, "diffusers", "transformers", "stable_diffusion")
# A single file holds no settings or tokenizer, so they come from its family's base model. The names of the text
# encoder's tensors tell the family.
_SINGLE_FILE_FAMILIES = {
    "conditioner.embedders.1.model.": (SDXL, XL_DIFFUSION),
    "cond_stage_model.transformer.": (SD, DEFAULT_DIFFUSION),
    "cond_stage_model.model.": (SD, None),
}


@dataclass(frozen=True)
class PipelineFiles:
    name: str  # a hub name, or an absolute path
    base: str | None  # for a single file, the model whose settings it uses
    folder: Path  # the settings, and the weights unless they are in a single file
    single_file: Path | None
    fingerprint: str


def find_pipeline(name: str | os.PathLike[str], base: str | os.PathLike[str] | None = None) -> PipelineFiles:
    if not find_spec("diffusers"):
        raise DiscodError(MISSING_EXTRA)
    name = _absolute(name)
    if os.path.isfile(name):
        return _find_single_file(Path(name), _absolute(base) if base else None)
    if base:
        raise DiscodError(f"A base model is only for a single checkpoint, and {name} is not a file.")
    folder = _folder(name, with_weights=True)
    weights = _weights_needed(name, folder)
    if absent := [part[0] for part in weights if not matching(folder, part)]:
        raise DiscodError(f"{name} has no {absent[0]}; pickled weights are never loaded.")
    files = [path for patterns in (_SETTINGS, *weights) for path in matching(folder, patterns)]
    return PipelineFiles(name, None, folder, None, fingerprint(files))


def load_pipeline(files: PipelineFiles, dtype: Any) -> Any:
    """The stock pipeline, with its UNet in `dtype` and all else in float32."""
    import diffusers
    import torch
    import transformers

    with loading(files.name, transformers.logging), loading(files.name, diffusers.utils.logging):
        family = _pipeline_name(files.name, files.folder)
        kind = getattr(diffusers, family)
        unused = {"feature_extractor": None} | ({"safety_checker": None} if family == SD else {})
        if files.single_file is None:
            variant = "fp16" if _is_half_only(files.folder) else None
            types = {"unet": dtype, "default": torch.float32}
            return kind.from_pretrained(files.folder, dtype=types, variant=variant, use_safetensors=True, **unused)
        pipeline = kind.from_single_file(str(files.single_file), config=str(files.folder), **unused)
        for name, part in pipeline.components.items():
            if isinstance(part, torch.nn.Module):
                part.to(dtype if name == "unet" else torch.float32)
        # Community checkpoints mark velocity prediction and a zero terminal SNR with empty tensors of these names.
        keys = _keys(files.single_file)
        marks: dict[str, dict] = {
            "v_pred": {"prediction_type": "v_prediction"},
            "ztsnr": {"rescale_betas_zero_snr": True},
        }
        changes = {name: value for mark in keys & set(marks) for name, value in marks[mark].items()}
        pipeline.scheduler = pipeline.scheduler.from_config(pipeline.scheduler.config, **changes)
        return pipeline


def _absolute(name: str | os.PathLike[str]) -> str:
    path = os.path.expanduser(name)
    if os.path.exists(path):
        return os.path.abspath(path)
    if os.path.isabs(path) or path.lower().endswith((".safetensors", ".ckpt")):
        raise DiscodError(f"No such model: {path}")
    return path


def _folder(name: str, with_weights: bool) -> Path:
    if os.path.isdir(name):
        return Path(name)
    if with_weights:
        return snapshot(name, _SETTINGS, lambda folder: _weights_needed(name, folder))
    return snapshot(name, _SETTINGS, lambda _: [["model_index.json"]])


def _find_single_file(path: Path, base: str | None) -> PipelineFiles:
    if path.suffix != ".safetensors":
        raise DiscodError(f"{path} is not a .safetensors checkpoint; pickled weights are never loaded.")
    keys = _keys(path)
    family = next(
        (found for start, found in _SINGLE_FILE_FAMILIES.items() if any(key.startswith(start) for key in keys)), None
    )
    if family is None or "model.diffusion_model.input_blocks.0.0.weight" not in keys:
        raise DiscodError(f"{path} is not a whole Stable Diffusion checkpoint; {SUPPORTED}.")
    pipeline, usual_base = family
    base = base or usual_base
    if base is None:
        raise DiscodError(
            f"{path} is Stable Diffusion 2, whose checkpoints do not say whether they predict noise or velocity. "
            f"Name the model it was made from (--base), such as {PAPER_DIFFUSION}."
        )
    folder = _folder(base, with_weights=False)
    if _pipeline_name(base, folder) != pipeline:
        raise DiscodError(f"{path} and its base model {base} are of different families.")
    return PipelineFiles(str(path), base, folder, path, fingerprint([path, *matching(folder, _SETTINGS)]))


def _keys(path: Path) -> set[str]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return set(file.keys())
    except (OSError, safetensors.SafetensorError) as error:
        raise DiscodError(f"Cannot read {path}: {error}") from error


def _pipeline_name(name: str, folder: Path) -> str:
    try:
        index = dict(json.loads((folder / "model_index.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise DiscodError(f"{name} is not a diffusers model: it has no readable model_index.json.") from error
    if index.get("_class_name") not in (SD, SDXL):
        raise DiscodError(f"{name} is a {index.get('_class_name')}; {SUPPORTED}.")
    if any(part[0] not in _LIBRARIES for part in index.values() if isinstance(part, list) and part):
        raise DiscodError(f"{name} needs custom code, which is never run.")
    return index["_class_name"]


def _weights_needed(name: str, folder: Path) -> list[list[str]]:
    parts = _WEIGHTS | ({"text_encoder_2": "model"} if _pipeline_name(name, folder) == SDXL else {})
    variant = ".fp16" if _is_half_only(folder) else ""
    return [
        [f"{part}/{stem}{end}" for end in (f"{variant}.safetensors", "-*.safetensors", ".safetensors.index.json")]
        for part, stem in parts.items()
    ]


def _is_half_only(folder: Path) -> bool:
    """Whether the folder was downloaded or saved with `variant="fp16"`."""
    weights = matching(folder, ["unet/*.safetensors"])
    return bool(weights) and all(".fp16" in path.name for path in weights)
