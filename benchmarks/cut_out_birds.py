"""Cut birds of species that no other set has out of ImageNet's photos, for make_scene_audits.py.

    python benchmarks/cut_out_birds.py IMAGENET_SAMPLES OUT

IMAGENET_SAMPLES is a clone of github.com/EliSchwartz/imagenet-sample-images, which has one photo of each class. People
labelled the species; their division into land and water birds is model-labelled. Segment Anything makes the masks.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SamImageProcessorPil, SamModel

import discod

SEGMENTER = "facebook/sam-vit-base"
# Of 34 species that were tried, those whose masks show a bird, chosen by looking and before any audit.
NEW_BIRDS = {
    "landbird": "bee_eater black_grouse bulbul jacamar jay junco partridge quail ruffed_grouse",
    "waterbird": "American_coot American_egret European_gallinule albatross black_stork black_swan dowitcher limpkin "
    "ruddy_turnstone white_stork",
}
MAX_AREA, MIN_QUALITY = 0.6, 0.8


def cut_out(photo: Image.Image, model: SamModel) -> Image.Image | None:
    """The largest good mask at the point that looks most like a bird."""
    heat = discod.locate(photo, "bird")
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    scale, processor = 1024 / max(photo.size), SamImageProcessorPil.from_pretrained(SEGMENTER)
    inputs, point = processor(photo, return_tensors="pt"), torch.tensor([[[[column * scale, row * scale]]]])
    with torch.inference_mode():
        answer = model(inputs["pixel_values"], input_points=point.float())
    sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
    masks = processor.post_process_masks(answer.pred_masks, *sizes)[0][0].numpy()
    areas = masks.mean((1, 2)) * (answer.iou_scores[0, 0].numpy() >= MIN_QUALITY)
    if not (areas := areas * (areas <= MAX_AREA)).any():
        return None
    photo.putalpha(mask := Image.fromarray(masks[areas.argmax()]).convert("L"))
    return photo.crop(mask.getbbox())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("out", type=Path)
    arguments, model = parser.parse_args(), SamModel.from_pretrained(SEGMENTER)
    for label, names in NEW_BIRDS.items():
        (arguments.out / label).mkdir(parents=True, exist_ok=True)
        for name in names.split():
            photo = Image.open(next(arguments.samples.glob(f"n????????_{name}.JPEG"))).convert("RGB")
            if bird := cut_out(photo, model):
                bird.save(arguments.out / label / f"{name}.png")


if __name__ == "__main__":
    main()
