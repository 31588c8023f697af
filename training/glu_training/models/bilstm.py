"""The BiLSTM baseline: word embeddings, two bidirectional LSTM layers, and two dense layers."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from torch import Tensor, nn

from glu_serving.manifest import Manifest, Task
from glu_serving.scripts import HANGUL_SYLLABLES, IDEOGRAPHS, UNSPACED_ALPHABETS, character_class

from ..settings import TrainSettings
from .base import Model, NewModel, Purpose

PAD_ID = 0
_SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
_MOST_WORDS = 30_000
_SYLLABLE = character_class(IDEOGRAPHS + HANGUL_SYLLABLES) + r"\p{M}*"
_LETTER = character_class(UNSPACED_ALPHABETS)
# A consonant with what cannot stand without it: a Thai or Lao vowel before or after, marks, and the consonants that
# Khmer and Burmese stack below it.
_CLUSTER = f"[เ-ไເ-ໄ]?{_LETTER}(?:[\u17d2\u1039]{_LETTER}|[ะาำະາຳ]|\\p{{M}})*"


def learn_vocabulary(texts: Iterable[str]) -> Tokenizer:
    """A tokenizer of lower-case words. Words seen once stay unknown, which also trains the unknown word's vector.

    Scripts without spaces, and Korean, are read a syllable or a cluster of letters at a time.
    """
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.BertNormalizer(strip_accents=False)])
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Whitespace(), pre_tokenizers.Split(Regex(f"{_SYLLABLE}|{_CLUSTER}"), "isolated")]
    )
    trainer = trainers.WordLevelTrainer(
        vocab_size=_MOST_WORDS, min_frequency=2, special_tokens=_SPECIAL, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))  # so no text is empty
    return tokenizer


class BiLSTM(Model):
    """Token arrays in, the logits of each window out.

    Each direction is an LSTM of its own, and the backward one reads each row reversed within its length. So padding
    always comes last and changes nothing, without packed sequences, which are slow on a CPU.
    """

    limit = 512  # tokens in a window

    def __init__(self, words: int, labels: int, width: int = 512, dropout: float = 0.5) -> None:
        super().__init__()
        self.sizes = {"words": words, "labels": labels, "width": width, "dropout": dropout}
        self.size = (width, 4)
        self.embedding = nn.Embedding(words, width)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.forwards = nn.ModuleList(nn.LSTM(size, width) for size in (width, 2 * width))
        self.backwards = nn.ModuleList(nn.LSTM(size, width) for size in (width, 2 * width))
        self.dense = nn.Sequential(nn.Linear(2 * width, width // 2), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(width // 2, labels)
        for lstm in (*self.forwards, *self.backwards):
            nn.init.xavier_uniform_(lstm.weight_ih_l0)
            nn.init.orthogonal_(lstm.weight_hh_l0)
            nn.init.ones_(lstm.bias_hh_l0[width : 2 * width])  # forget gates start open

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        last = attention_mask.sum(1) - 1
        steps = torch.arange(input_ids.shape[1], device=input_ids.device)[:, None]
        rows = torch.arange(input_ids.shape[0], device=input_ids.device)
        mirror = torch.where(steps <= last, last - steps, steps)
        states = self.embedding(input_ids.t())  # steps x rows x width
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            ahead, behind = forwards(states)[0], backwards(states[mirror, rows])[0]
            states = torch.cat([ahead, behind[mirror, rows]], 2)
        return self.output(self.dense(torch.cat([ahead[last, rows], behind[last, rows]], 1)))

    @classmethod
    def create(cls, purpose: Purpose, settings: TrainSettings) -> NewModel:
        tokenizer = learn_vocabulary(purpose.texts)
        dropout = 0.5 if settings.dropout is None else settings.dropout
        return NewModel(cls(tokenizer.get_vocab_size(), len(purpose.labels), dropout=dropout), tokenizer, PAD_ID)

    @classmethod
    def default_epochs(cls, rows: int, taught: bool = False) -> int:
        """It learns its words from nothing, which takes many passes. Training stops early once they bring no gain."""
        return 30

    def defaults(self, task: Task, rows: int) -> dict[str, Any]:
        return {"learning_rate": 1e-3, "head_rate_factor": 1.0, "batch_size": 32, "loss": "bce"}

    def save(self, folder: Path, tokenizer: Tokenizer, manifest: Manifest) -> None:
        tokenizer.save(str(folder / "tokenizer.json"))
        (folder / "config.json").write_text(json.dumps({"model_type": "bilstm", "sizes": self.sizes}, indent=2))
        save_file(
            {name: value.cpu().clone() for name, value in self.state_dict().items()}, folder / "model.safetensors"
        )

    @classmethod
    def load(cls, folder: Path, trust_remote_code: bool = False) -> BiLSTM:
        model = cls(**json.loads((folder / "config.json").read_text())["sizes"])
        model.load_state_dict(load_file(folder / "model.safetensors"))
        return model
