"""`discod doctor`."""

from dataclasses import asdict

from discod import options
from discod.cli.console import show_json
from discod.cli.output import Json
from discod.errors import DiscodError
from discod.results.text import printable
from discod.settings import DEFAULT_MODEL, EncoderOptions


def doctor(
    diffusion: options.Diffusion = None,
    base: options.Base = None,
    low_memory: options.LowMemory = False,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.DiffusionPrecision = "auto",
) -> None:
    """Try each path on this machine, and print a summary for a bug report."""
    from discod.evaluation.doctor import run_checks

    model = {"diffusion": diffusion, "base": base, "precision": precision, "low_memory": low_memory}
    checks = []
    for check in run_checks(EncoderOptions(encoder, device), model if diffusion else None):
        checks.append(check)
        if not json:
            status = "ok" if check.passed else "FAILED"
            print(printable(f"{status:7}{check.name:16}{check.seconds:6.1f} s  {check.detail}"), flush=True)
    if json:
        show_json({"format": 1, "kind": "doctor", "checks": list(map(asdict, checks))})
    if failed := [check.name for check in checks if not check.passed]:
        raise DiscodError(f"These checks failed: {', '.join(failed)}.")
