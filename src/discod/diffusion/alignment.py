"""Matching the tokens of an edit's target prompt to those of its source prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

import torch

from discod.diffusion.prompts import fill, split
from discod.diffusion.text import TextEncoders


@dataclass(frozen=True)
class PromptWords:
    """A prompt as words. A placeholder is one word, however many tokens it has."""

    names: list[str]
    tokens: list[range]  # each word's positions among the encoder's tokens
    parts: list[str | torch.Tensor]

    @property
    def end(self) -> int:
        return self.tokens[-1].stop if self.tokens else 1

    def positions(self, phrase: str, known: Mapping[str, object]) -> list[int]:
        """The tokens of a phrase, wherever it stands."""
        wanted = split(phrase, known)
        starts = [n for n in range(len(self.names)) if self.names[n : n + len(wanted)] == wanted]
        return [token for start in starts for word in self.tokens[start : start + len(wanted)] for token in word]


def read_words(prompt: str, concepts: Mapping[str, torch.Tensor], text: TextEncoders) -> PromptWords:
    names, parts, tokens, start = split(prompt, concepts), fill(prompt, concepts), [], 1
    text.require_fits(parts)
    for name in names:
        count = len(concepts[name[1:-1]] if name.startswith("{") else text.word_vectors(name))
        tokens.append(range(start, start + count))
        start += count
    return PromptWords(names, tokens, parts)


def token_map(source: PromptWords, target: PromptWords, length: int) -> torch.Tensor:
    """[source token, target token]: the share of the source token's attention that the target token gets.

    An unchanged word keeps its attention token by token. A replaced word's attention is summed and spread evenly over
    the new word, so the two may differ in length. An added word's column is zero.
    """
    shares = torch.zeros(length, length)
    shares[0, 0] = 1
    for change, *bounds in SequenceMatcher(None, source.names, target.names, autojunk=False).get_opcodes():
        old, new = source.tokens[bounds[0] : bounds[1]], target.tokens[bounds[2] : bounds[3]]
        if change == "equal":
            shares[[token for word in old for token in word], [token for word in new for token in word]] = 1
        elif change == "replace":
            runs = [(range(words[0].start, words[-1].stop)) for words in (old, new)]
            for before, after in zip(old, new, strict=True) if len(old) == len(new) else [(runs[0], runs[1])]:
                shares[before.start : before.stop, after.start : after.stop] = 1 / len(after)
    padding = length - max(source.end, target.end)
    shares[source.end : source.end + padding, target.end : target.end + padding] = torch.eye(padding)
    return shares
