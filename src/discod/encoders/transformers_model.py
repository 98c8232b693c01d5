"""CLIP and SigLIP from transformers. Each tower is loaded when it is first needed."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch.nn import functional

from discod.arrays import Array
from discod.encoders.encoder_files import EncoderFiles
from discod.encoders.int8 import Int8Block, Int8Projection
from discod.encoders.model_files import loading
from discod.encoders.protocol import too_long
from discod.errors import DiscodError


class TransformersModel:
    """Runs an encoder in any precision and on any device. It is also a `TokenEncoder`."""

    def __init__(self, files: EncoderFiles, device: torch.device, precision: str) -> None:
        self.files, self.device, self.precision = files, device, precision
        self.input_size = self.files.input_size
        self._is_clip = self.files.family == "clip"
        self._image_dtype = torch.float32 if self.precision == "int8" else getattr(torch, self.precision)

    def pixels(self, pictures: Sequence[Image.Image]) -> torch.Tensor:
        processor = self._processor

        def prepared(picture: Image.Image) -> torch.Tensor:
            # A picture 1 or 3 pixels high would otherwise be taken for channels first.
            return processor(images=[picture], return_tensors="pt", input_data_format="channels_last")["pixel_values"]

        with ThreadPoolExecutor(1 if self.device.type == "cpu" else None) as threads:  # one would starve a GPU
            return torch.cat(list(threads.map(prepared, pictures))).to(self.device, self._image_dtype)

    @torch.no_grad()
    def embed_pixels(self, pixels: torch.Tensor) -> Array:
        output = self._image_tower(pixel_values=pixels)
        return self._finite(output.image_embeds if self._is_clip else output.pooler_output).cpu().numpy()

    @torch.no_grad()
    def embed_with_patches(self, pictures: Sequence[Image.Image]) -> tuple[Array, Array]:
        pixels, tower = self.pixels(pictures), self._image_tower
        vision = getattr(tower, "vision_model", tower)
        if self._is_clip:  # MaskCLIP (Zhou et al., 2022): the last layer's values, with no attention among patches
            last, seen = vision.encoder.layers[-1], []
            if isinstance(last, Int8Block):
                raise DiscodError("CLIP's heat maps need another precision than int8.")
            with last.self_attn.v_proj.register_forward_hook(lambda _module, _inputs, values: seen.append(values)):
                whole = tower(pixel_values=pixels).image_embeds
            patches = tower.visual_projection(vision.post_layernorm(last.self_attn.out_proj(seen[0][:, 1:])))
        else:  # the pooling head, shown one patch at a time
            output = tower(pixel_values=pixels)
            whole, hidden = output.pooler_output, output.last_hidden_state
            patches = vision.head(hidden.flatten(0, 1)[:, None]).unflatten(0, hidden.shape[:2])
        grids = self._finite(patches).unflatten(1, (round(patches.shape[1] ** 0.5), -1))
        return self._finite(whole).cpu().numpy(), grids.cpu().numpy()

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> Array:
        with self._mixed_precision():
            return self._embed_ids([self.tokenize(text) for text in texts], self._text_tower).cpu().numpy()

    @property
    def token_table(self) -> torch.Tensor:
        return self._token_tower.get_input_embeddings().weight

    @property
    def special_ids(self) -> list[int]:
        return [*self._tokenizer.all_special_ids, *range(len(self._tokenizer), len(self.token_table))]

    @property
    def max_tokens(self) -> int:
        return self._config.text_config.max_position_embeddings - 1 - self._is_clip

    def tokenize(self, text: str) -> list[int]:
        # SigLIP 2 was trained on lower case, and its tokenizer does not lower it.
        return self._tokenizer(text.lower(), add_special_tokens=False, verbose=False)["input_ids"]

    def token_text(self, token_id: int) -> str:
        # A token that is only a space, or part of a character, is shown by its name.
        text = self._tokenizer.decode([token_id]).strip().strip("\N{REPLACEMENT CHARACTER}")
        return text or self._tokenizer.convert_ids_to_tokens(token_id)

    def token_pieces(self, ids: Sequence[int]) -> list[str]:
        return self._tokenizer.convert_ids_to_tokens(list(ids))

    def embed_token_vectors(self, prompts: Sequence[torch.Tensor]) -> torch.Tensor:
        start = int(self._is_clip)

        def substitute(_module: object, _inputs: object, looked_up: torch.Tensor) -> torch.Tensor:
            for row, prompt in enumerate(prompts):
                looked_up[row, start : start + len(prompt)] = prompt
            return looked_up

        # These models take no `inputs_embeds`, so stand-in tokens are overwritten after their look-up.
        stand_in = self.tokenize("a")[0]
        with self._token_tower.get_input_embeddings().register_forward_hook(substitute), self._mixed_precision():
            return self._embed_ids([[stand_in] * len(prompt) for prompt in prompts], self._token_tower)

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16")

    def _embed_ids(self, prompts: list[list[int]], tower: Any) -> torch.Tensor:
        tokenizer, longest = self._tokenizer, max(prompts, key=len)
        if len(longest) > self.max_tokens:
            raise too_long(tokenizer.decode(longest), len(longest), self.max_tokens)
        # CLIP is causal and pools at the end mark, so padding is wasted. SigLIP pools the last padded position.
        length = len(longest) if self._is_clip else self.max_tokens
        start = [tokenizer.bos_token_id] if self._is_clip else []
        rows = [
            [*start, *ids, tokenizer.eos_token_id] + [tokenizer.pad_token_id] * (length - len(ids)) for ids in prompts
        ]
        output = tower(input_ids=torch.tensor(rows, device=self.device))
        return self._finite(output.text_embeds if self._is_clip else output.pooler_output)

    def _finite(self, embeddings: torch.Tensor) -> torch.Tensor:
        if not embeddings.isfinite().all():
            raise DiscodError(f"{self.files.name} gave NaN in {self.precision}; try the precision float32.")
        return functional.normalize(embeddings.float(), dim=-1)

    @cached_property
    def _image_tower(self) -> Any:
        name = "CLIPVisionModelWithProjection" if self._is_clip else "SiglipVisionModel"
        tower = self._load_tower(name, "vision_config", self._image_dtype)
        if self.precision == "int8":
            layers, config = getattr(tower, "vision_model", tower).encoder.layers, tower.config
            for index in range(len(layers)):
                layers[index] = Int8Block(
                    layers[index].get_parameter, config.num_attention_heads, config.layer_norm_eps, config.hidden_act
                )
        return tower

    @cached_property
    def _text_tower(self) -> Any:
        return self._load_text_tower()

    @cached_property
    def _token_tower(self) -> Any:
        """For gradients. In int8 they keep a cosine of 0.98 with float32's, in two thirds of the time."""
        if self.precision != "int8":
            return self._text_tower
        tower = self._load_text_tower()
        for part in list(getattr(tower, "text_model", tower).encoder.modules()):
            for name, layer in part.named_children():
                if isinstance(layer, torch.nn.Linear):
                    setattr(part, name, Int8Projection(layer))
        return tower

    def _load_text_tower(self) -> Any:
        # The weights stay in float32, as PEZ's gradients would underflow in float16.
        name = "CLIPTextModelWithProjection" if self._is_clip else "SiglipTextModel"
        return self._load_tower(name, "text_config", torch.float32)

    @cached_property
    def _processor(self) -> Any:
        with self._loading() as transformers:
            kind = transformers.CLIPImageProcessorPil if self._is_clip else transformers.SiglipImageProcessorPil
            return kind.from_pretrained(self.files.folder)

    @cached_property
    def _tokenizer(self) -> Any:
        with self._loading() as transformers:
            return transformers.AutoTokenizer.from_pretrained(self.files.folder, trust_remote_code=False)

    @cached_property
    def _config(self) -> Any:
        with self._loading() as transformers:
            kind = transformers.CLIPConfig if self._is_clip else transformers.SiglipConfig
            return kind.from_pretrained(self.files.folder)

    def _load_tower(self, class_name: str, section: str, dtype: torch.dtype) -> Any:
        with self._loading() as transformers:
            config = getattr(self._config, section)
            if self._is_clip:  # the towers' own sections often keep a default that the weights do not have
                config.projection_dim = self._config.projection_dim
            tower, report = getattr(transformers, class_name).from_pretrained(
                self.files.folder,
                config=config,
                dtype=dtype,
                variant=self.files.variant,
                use_safetensors=True,
                output_loading_info=True,
            )
        if report["missing_keys"]:
            raise DiscodError(f"{self.files.name} lacks weights, such as {min(report['missing_keys'])}.")
        return tower.to(self.device).eval().requires_grad_(False)

    @contextmanager
    def _loading(self) -> Iterator[Any]:
        import transformers

        # Loading one tower makes transformers list the other as unused.
        with loading(self.files.name, transformers.logging):
            yield transformers
