"""Choose the device and the arithmetic."""

import torch

from discod.errors import DiscodError

PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")


def choose_device(wanted: str) -> torch.device:
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(wanted.lower())
    except RuntimeError as error:
        raise DiscodError(f"Unknown device {wanted!r}: use cpu, cuda, cuda:N or mps.") from error
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts.get(device.type, 0):
        raise DiscodError(f"The device {wanted!r} is not available to this build of torch.")
    return device


def choose_precision(wanted: str, device: torch.device, int8_is_proven: bool) -> str:
    """The fastest arithmetic known to keep the answers. Some models lose much in int8, so it needs proof."""
    if wanted not in PRECISIONS:
        raise DiscodError(f"Unknown precision {wanted!r}: use one of {', '.join(PRECISIONS)}.")
    has_int8 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    if wanted == "int8" and not has_int8:
        raise DiscodError("int8 needs an x86 CPU with AVX2 as the device.")
    if wanted != "auto":
        return wanted
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    has_bfloat16 = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # Without AMX's matrix units, bfloat16 has half the speed of int8.
    if has_int8 and int8_is_proven and not (has_bfloat16 and torch.cpu._is_amx_tile_supported()):
        return "int8"
    return "bfloat16" if has_bfloat16 else "float32"
