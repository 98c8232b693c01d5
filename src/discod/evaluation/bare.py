"""The baseline of `bench speed`: plain float32 transformers, as its documentation would have it written.

Run as a script, with a model folder, a device and image files, it loads the model and embeds the images.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor


def load(folder: str | Path, device: str) -> tuple[Any, Any]:
    model = AutoModel.from_pretrained(folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False)
    return model.to(device).eval(), AutoProcessor.from_pretrained(folder, trust_remote_code=False)


@torch.inference_mode()
def embed(model: Any, processor: Any, pictures: Sequence[Image.Image]) -> torch.Tensor:
    batches = (
        processor(images=pictures[start : start + 8], return_tensors="pt") for start in range(0, len(pictures), 8)
    )
    return torch.cat([model.get_image_features(**batch.to(model.device)).pooler_output.cpu() for batch in batches])


if __name__ == "__main__":
    embed(*load(sys.argv[1], sys.argv[2]), [Image.open(path).convert("RGB") for path in sys.argv[3:]])
