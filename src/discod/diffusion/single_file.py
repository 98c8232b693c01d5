"""Whole Stable Diffusion checkpoints in one .safetensors file, as the web interfaces and kohya's trainers save them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors

from discod.errors import DiscodError

_SD1_TEXT = "cond_stage_model.transformer."
# The names of the text encoder's tensors tell the family.
_FAMILIES = {"conditioner.embedders.1.model.": "sdxl", _SD1_TEXT: "sd1", "cond_stage_model.model.": "sd2"}
_PREDICTIONS = {"v": "v_prediction", "epsilon": "epsilon"}


@dataclass(frozen=True)
class SingleFile:
    """What a checkpoint says of itself. Some tools mark it with empty tensors, and kohya's with metadata."""

    family: str | None  # None if it is not a whole checkpoint
    prediction: str | None  # None if it does not say
    has_zero_snr: bool  # at the last step of its noise schedule
    has_old_text_keys: bool
    title: str


def read_single_file(path: Path) -> SingleFile:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            keys, metadata = set(file.keys()), file.metadata() or {}
    except (OSError, safetensors.SafetensorError) as error:
        raise DiscodError(f"Cannot read {path}: {error}") from error
    family = next((name for start, name in _FAMILIES.items() if any(key.startswith(start) for key in keys)), None)
    stated = metadata.get("modelspec.prediction_type") or metadata.get("modelspec.predict_key")
    if "v_pred" in keys or metadata.get("ss_v_parameterization") == "True":
        stated = "v"
    if stated not in (None, *_PREDICTIONS):
        raise DiscodError(f"{path} predicts {stated!r}; discod takes models that predict noise or velocity.")
    if any(key.startswith("edm_") for key in keys):
        raise DiscodError(f"{path} has an EDM noise schedule, as Playground and CosXL do, which discod does not take.")
    return SingleFile(
        family if "model.diffusion_model.input_blocks.0.0.weight" in keys else None,
        _PREDICTIONS.get(stated or ""),
        "ztsnr" in keys or metadata.get("ss_zero_terminal_snr") == "True",
        any(key.startswith(f"{_SD1_TEXT}embeddings.") for key in keys),
        metadata.get("modelspec.title", ""),
    )


def load_single_file(kind: Any, path: Path, base: Path, **parts: Any) -> Any:
    """The pipeline of class `kind`, with the settings and the tokenizer of the folder `base`."""
    from diffusers import DDIMScheduler

    stated = read_single_file(path)
    if stated.has_old_text_keys:
        parts["text_encoder"] = _old_text_encoder(path, base)
    pipeline = kind.from_single_file(str(path), config=str(base), **parts)
    config = pipeline.scheduler.config
    prediction = stated.prediction or config.get("prediction_type", "epsilon")
    if not stated.has_zero_snr:
        pipeline.scheduler = pipeline.scheduler.from_config(config, prediction_type=prediction)
    elif prediction == "epsilon":
        raise DiscodError(f"{path} has a zero terminal SNR and predicts noise, which leaves its first step undefined.")
    else:  # SD 1's own scheduler would ignore the setting, and sampling must start from the very last step
        changes = {"rescale_betas_zero_snr": True, "timestep_spacing": "trailing", "clip_sample": False}
        pipeline.scheduler = DDIMScheduler.from_config(config, prediction_type=prediction, **changes)
    return pipeline


def _old_text_encoder(path: Path, base: Path) -> Any:
    """Early checkpoints lack "text_model." in these names, and diffusers then finds no text encoder."""
    from transformers import CLIPTextConfig, CLIPTextModel

    encoder = CLIPTextModel(CLIPTextConfig.from_pretrained(base / "text_encoder"))
    with safetensors.safe_open(path, "pt") as file:
        names = {name: _SD1_TEXT + name.removeprefix("text_model.") for name in encoder.state_dict()}
        encoder.load_state_dict({name: file.get_tensor(stored) for name, stored in names.items()})
    return encoder
