"""The one or two text encoders of a Stable Diffusion model, reading text mixed with token vectors.

A concept is [tokens, width]. For SDXL its width is that of both encoders, side by side.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from discod.diffusion.prompts import Named
from discod.errors import DiscodError

Prompt = Sequence[str | torch.Tensor]
Vectors = Mapping[str, torch.Tensor]  # concepts by placeholder: [tokens, width]
Span = tuple[int, torch.Tensor]  # where a concept starts among a prompt's tokens, and its vectors


@dataclass(frozen=True)
class Condition:
    context: torch.Tensor  # [prompts, 77, width]
    pooled: torch.Tensor | None  # SDXL alone: [prompts, width]

    def __getitem__(self, rows: list[int]) -> "Condition":
        return Condition(self.context[rows], None if self.pooled is None else self.pooled[rows])


class TextEncoders:
    def __init__(self, pipeline: Any, device: torch.device) -> None:
        self.device = device  # of the concepts and the conditions; the encoders may be elsewhere
        self.is_xl = hasattr(pipeline, "text_encoder_2")
        self.tokenizers = [pipeline.tokenizer, *([pipeline.tokenizer_2] if self.is_xl else [])]
        self.encoders = [pipeline.text_encoder, *([pipeline.text_encoder_2] if self.is_xl else [])]
        self.widths: list[int] = [encoder.config.hidden_size for encoder in self.encoders]
        self.length: int = self.encoders[0].config.max_position_embeddings
        self._empty_is_zero = self.is_xl and pipeline.config.force_zeros_for_empty_prompt

    def word_vectors(self, text: str) -> torch.Tensor:
        return self._look_up(_ids(self.tokenizers[0], text))

    def concept_vectors(self, concept: Named) -> torch.Tensor:
        """The tokens that PEZ found, if this model's tokenizer has the same ones; otherwise those of the label."""
        if (tokens := concept.tokens) and self.tokenizers[0].convert_tokens_to_ids(tokens.pieces) == tokens.ids:
            return self._look_up(tokens.ids)
        return self.word_vectors(concept.label)

    def spans(self, prompt: Prompt) -> list[Span]:
        """Where the prompt's concepts lie. Raises if the prompt is too long."""
        return self._lay_out(prompt, self.tokenizers[0])[1]

    def require_fits(self, prompt: Prompt) -> None:
        """Raises if the prompt is too long."""
        self.spans(prompt)

    def encode(self, prompts: Sequence[Prompt]) -> Condition:
        outputs = [self._run(prompts, which) for which in range(len(self.encoders))]
        if not self.is_xl:
            return Condition(outputs[0].last_hidden_state.to(self.device), None)
        context = torch.cat([output.hidden_states[-2] for output in outputs], -1)
        return Condition(context.to(self.device), outputs[1].text_embeds.to(self.device))

    def encode_with_empty(self, prompts: Sequence[Prompt]) -> Condition:
        """The unconditional row, followed by the prompts."""
        condition = self.encode([[], *prompts])
        if not self._empty_is_zero or condition.pooled is None:
            return condition
        kept = torch.arange(1 + len(prompts), device=condition.context.device) > 0
        return Condition(condition.context * kept[:, None, None], condition.pooled * kept[:, None])

    def _look_up(self, ids: list[int]) -> torch.Tensor:
        return torch.cat([encoder.get_input_embeddings().weight[ids] for encoder in self.encoders], -1).to(self.device)

    def _lay_out(self, prompt: Prompt, tokenizer: Any) -> tuple[list[int], list[Span]]:
        # An ordinary token holds the place of each concept vector. Older configs would take an added token for the
        # end of the prompt, because they look for the highest token id.
        stand_in = _ids(tokenizer, "a")
        ids, spans = [tokenizer.bos_token_id], []
        for part in prompt:
            if not isinstance(part, str):
                spans.append((len(ids), part))
            ids += _ids(tokenizer, part) if isinstance(part, str) else stand_in * len(part)
        if len(ids) >= self.length:
            raise DiscodError(f"The prompt comes to {len(ids) - 1} tokens; the model reads at most {self.length - 2}.")
        return [*ids, tokenizer.eos_token_id] + [tokenizer.pad_token_id] * (self.length - len(ids) - 1), spans

    def _run(self, prompts: Sequence[Prompt], which: int) -> Any:
        encoder = self.encoders[which]
        rows, spans = zip(*(self._lay_out(prompt, self.tokenizers[which]) for prompt in prompts), strict=True)

        def substitute(_module: object, _inputs: object, looked_up: torch.Tensor) -> torch.Tensor:
            for row, prompt_spans in enumerate(spans):
                for start, vectors in prompt_spans:
                    looked_up[row, start : start + len(vectors)] = vectors.split(self.widths, -1)[which].to(
                        encoder.device
                    )
            return looked_up

        with encoder.get_input_embeddings().register_forward_hook(substitute):
            return encoder(torch.tensor(rows, device=encoder.device), output_hidden_states=self.is_xl)


def _ids(tokenizer: Any, text: str) -> list[int]:
    return tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
