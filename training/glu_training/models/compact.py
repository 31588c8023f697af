"""The compact model: token vectors, one convolution, pooling and a small hidden layer."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from glu_fast.core.labels import Labels
from glu_serving.manifest import Manifest, Task
from glu_serving.tokens import Tokeniser
from glu_serving.windows import Windows

from ..settings import TrainSettings
from ._cue_words import cue_strengths
from ._word_pieces import MOST_PARTS, PAD_ID, learn_word_pieces, token_parts
from .base import Model, NewModel, Purpose

SPAN = 3  # how many neighbouring tokens the convolution reads
VECTOR_STEP = 1 / 32  # a token's vector is whole multiples of this, which fit in a byte
_LARGEST_WEIGHT = 63  # in steps; some CPUs add two products of bytes in 16 bits, which a larger one would overflow
_BUNDLE_BYTES = 4_400_000  # for the weights and the vocabulary; the labels and thresholds come on top
_BYTES_A_SPELLING = 24  # of a token, in tokenizer.json
_FEWEST_TOKENS, _MOST_TOKENS = 4000, 16_000
_SAMPLE_CHARACTERS = 20_000_000  # that the vocabulary is learnt from
_SHORTEST_WINDOW, _LONGEST_WINDOW = 32, 512
_UNREAD_SHARE = 0.01  # of training texts, so that a text without words gets the labels' usual shares
_VECTOR_RATE_FACTOR = 6.0  # a token is in few batches, so its vector takes longer steps than the other weights
_FEW_LABELS = 48  # up to here, narrow vectors are enough, and training finds each label's words by itself
_COLUMNS_A_LABEL = 4  # of the vectors, that stand for it at the start
_CUE_HEIGHT, _CUE_WEIGHT = 2.0, 1.0  # a sure cue's first value in those columns, and the label's weight on each


@dataclass(frozen=True, kw_only=True)
class Shape:
    """The sizes of a compact model."""

    labels: int
    tokens: int
    width: int  # of a token's vector
    parts: int = MOST_PARTS  # of a token
    context: int = 64  # how many of those columns the convolution reads
    channels: int = 128
    hidden: int = 64
    window: int = _LONGEST_WINDOW
    dropout: float = 0.0
    token_dropout: float = 0.0

    @property
    def pooled(self) -> int:
        """How many numbers describe a whole text."""
        return self.width + 2 * self.channels


class TokenVectors(nn.Module):
    """A token's vector is the sum of those of its parts, so "cleaner" learns from "clean" and "cleanest"."""

    parts: Tensor  # for each token, the ids of its parts and then -1s

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.of_parts = nn.Embedding(shape.tokens, shape.width)
        nn.init.normal_(self.of_parts.weight, std=0.03 / _VECTOR_RATE_FACTOR)
        self.register_buffer("parts", torch.full((shape.tokens, shape.parts), -1, dtype=torch.int32))

    def forward(self, ids: Tensor) -> Tensor:
        """A vector for each id. That of the padding is zero."""
        distinct, positions = ids.unique(return_inverse=True)
        parts = self.parts[distinct]
        present = parts >= 0
        counts = present.sum(1)
        sums = functional.embedding_bag(parts[present], self.of_parts.weight, counts.cumsum(0) - counts, mode="sum")
        scales = _VECTOR_RATE_FACTOR * (distinct != PAD_ID) / counts.sqrt()
        vectors = (sums * scales[:, None]).clamp(-127 * VECTOR_STEP, 127 * VECTOR_STEP)
        if not self.training:
            vectors = (vectors / VECTOR_STEP).round() * VECTOR_STEP
        return functional.embedding(positions, vectors)

    @torch.no_grad()
    def table(self) -> Tensor:
        """Every token's vector."""
        return self(torch.arange(len(self.parts), device=self.parts.device))

    @torch.no_grad()
    def add(self, vectors: Tensor) -> None:
        """Add a vector to each token's. The longer tokens that contain it get a share too."""
        self.of_parts.weight += vectors * (self.parts >= 0).sum(1, keepdim=True).sqrt() / _VECTOR_RATE_FACTOR

    def summed(self) -> dict[str, Tensor]:
        """The state of a module with the same vectors, in which each token is its own only part."""
        own_ids = self.parts[:, :1].contiguous()
        return {"of_parts.weight": self.table() / _VECTOR_RATE_FACTOR, "parts": own_ids}


class Convolution(nn.Linear):
    """Reads the vectors of `SPAN` neighbouring tokens, side by side."""

    def forward(self, spans: Tensor) -> Tensor:
        if self.training:
            return super().forward(spans)
        whole_numbers, steps = self.rounded()
        return functional.linear(spans, whole_numbers * steps[:, None], self.bias)

    def rounded(self) -> tuple[Tensor, Tensor]:
        """The weights as small whole numbers, and the size of each channel's step."""
        steps = self.weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        return (self.weight / steps[:, None]).round(), steps


class Compact(Model):
    """Token arrays in, the logits of each window out.

    A text is described by the peak of each column of its tokens' vectors, which finds key words, and by the peak and
    the scaled sum of each channel of the convolution, which find phrases.

    Outside training, the vectors and the convolution's weights are rounded to bytes. So a bundle can multiply bytes,
    which is twice as fast, and still give the scores that its run was validated on.
    """

    embedding: TokenVectors
    reads_pairs = False
    adversarial_step = 0.7
    overfits_quickly = True

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.size, self.limit = shape, (shape.channels, 1), shape.window
        self.embedding = TokenVectors(shape)
        self.convolution = Convolution(SPAN * shape.context, shape.channels)
        self.hidden = nn.Linear(shape.pooled, shape.hidden)
        self.output = nn.Linear(shape.pooled + shape.hidden, shape.labels)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        shape, length, real = self.shape, input_ids.shape[1], attention_mask.bool()
        read = real
        if self.training:
            read = real & (torch.rand_like(real, dtype=torch.float32) >= shape.token_dropout)
            read &= torch.rand_like(real[:, :1], dtype=torch.float32) >= _UNREAD_SHARE
        ids = functional.pad(input_ids.where(read, PAD_ID), (SPAN // 2, SPAN // 2), value=PAD_ID)
        vectors = self.embedding(ids)
        spans = torch.cat([vectors[:, start : start + length, : shape.context] for start in range(SPAN)], 2)
        phrases = self.convolution(spans).relu() * real[:, :, None]
        scaled_sums = phrases.sum(1).float() / (4 * real.sum(1, keepdim=True)).sqrt()
        pooled = torch.cat([vectors.max(1).values, phrases.max(1).values.float(), scaled_sums], 1)
        pooled = functional.dropout(pooled, shape.dropout, self.training)
        features = torch.cat([pooled, self.hidden(pooled).relu().float()], 1)
        with torch.autocast(features.device.type, enabled=False):  # 16 bits would leave many logits tied
            return self.output(features)

    @classmethod
    def create(cls, purpose: Purpose, settings: TrainSettings) -> NewModel:
        texts = _even_sample(purpose.texts)
        shape = _shape_for(len(purpose.labels))
        tokenizer = learn_word_pieces(texts, shape.tokens, settings.keep_case)
        dropout, token_dropout = (0.1, 0.0) if settings.teacher else (0.2, 0.1)
        shape = replace(
            shape,
            tokens=tokenizer.get_vocab_size(),
            window=settings.max_length or _window_for(texts, tokenizer),
            dropout=dropout if settings.dropout is None else settings.dropout,
            token_dropout=token_dropout,
        )
        model = cls(shape)
        model.embedding.parts.copy_(torch.from_numpy(token_parts(tokenizer)))
        return NewModel(model, tokenizer, PAD_ID)

    @classmethod
    def default_epochs(cls, rows: int, taught: bool = False) -> int:
        """A teacher's scores say more than labels do, so a student takes longer to overfit."""
        return min(30, max(2, round((1200 if taught else 700) / math.sqrt(rows))))

    @torch.no_grad()
    def head_start(self, windows: Windows, labels: Labels) -> None:
        """Give each label a few random columns, and raise those in the vectors of the tokens that point to it.

        A text's peaks then hold the columns of all its likely labels, as a Bloom filter holds its members. From random
        weights, hundreds of labels would each need more steps to find their words than their few rows give.
        """
        n_labels, shape = len(labels.names), self.shape
        if n_labels <= _FEW_LABELS:
            return
        columns = torch.rand(n_labels, shape.width).topk(_COLUMNS_A_LABEL).indices
        cues, vectors = cue_strengths(windows, labels, shape.tokens), np.zeros((shape.tokens, shape.width), np.float32)
        for label_columns in columns.T.numpy():
            np.maximum.at(vectors, (cues.row, label_columns[cues.col]), cues.data.astype(np.float32))
        self.embedding.add(_CUE_HEIGHT * torch.from_numpy(vectors))
        self.output.weight[torch.arange(n_labels)[:, None], columns] += _CUE_WEIGHT

    def defaults(self, task: Task, rows: int) -> dict[str, Any]:
        return {
            "learning_rate": 3e-3,
            "head_rate_factor": 3.0,
            "batch_size": 32 if rows < 5000 else 64 if rows < 30_000 else 128,
            "loss": "bce" if task == "single-label" else "weighted",
        }

    def save(self, folder: Path, tokenizer: Tokenizer, manifest: Manifest) -> None:
        shape = replace(self.shape, labels=self.output.out_features, parts=1)
        state = self.state_dict() | {
            f"embedding.{name}": value for name, value in self.eval().embedding.summed().items()
        }
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        (folder / "config.json").write_text(json.dumps({"model_type": "compact", "shape": asdict(shape)}, indent=2))
        save_file({name: value.cpu() for name, value in state.items()}, folder / "model.safetensors")

    @classmethod
    def load(cls, folder: Path, trust_remote_code: bool = False) -> Compact:
        model = cls(Shape(**json.loads((folder / "config.json").read_text())["shape"]))
        model.load_state_dict(load_file(folder / "model.safetensors"))
        return model


def _even_sample(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: 1 + sum(map(len, texts)) // _SAMPLE_CHARACTERS]


def _shape_for(labels: int) -> Shape:
    """More labels have more key words, so they get wider vectors. The vocabulary takes the bytes that are left."""
    shape = Shape(labels=labels, tokens=0, width=64 if labels <= _FEW_LABELS else 128 if labels <= 200 else 192)
    dense_weights = shape.pooled * shape.hidden + (shape.pooled + shape.hidden) * labels
    room = (_BUNDLE_BYTES - 4 * dense_weights) // (shape.width + _BYTES_A_SPELLING)
    return replace(shape, tokens=min(_MOST_TOKENS, max(_FEWEST_TOKENS, room)))


def _window_for(texts: Sequence[str], tokenizer: Tokenizer) -> int:
    """A window that holds nearly every training text. In a longer one, the peaks would be higher than any it learnt."""
    lengths = np.diff(Tokeniser(tokenizer.to_str())(texts[:: 1 + len(texts) // 10_000]).offsets)
    return int(np.clip(8 * np.ceil(np.percentile(lengths, 99.5) / 8), _SHORTEST_WINDOW, _LONGEST_WINDOW))
