"""Hugging Face encoders: fetching one, and the module that training and export see."""

import inspect
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from glu_serving.errors import GluError
from glu_serving.manifest import Manifest, Task

from ..settings import TrainSettings
from . import _first_token
from .base import Model, NewModel, Purpose, check_length
from .spelling import compose_accents

PROBLEM_TYPES: dict[Task, str] = {  # what transformers calls each task
    "multilabel": "multi_label_classification",
    "single-label": "single_label_classification",
}
_OLD_TRANSFORMERS = transformers.__version__.startswith("4.")  # Optimum's exporter allows no later one

if _OLD_TRANSFORMERS and not hasattr(torch.jit, "script"):
    torch.jit.script = lambda function: function  # DeBERTa's code cannot be imported without this former decorator


class Encoder(Model):
    """Token arrays in, the logits of each window out. `transformer` is the plain transformers classifier."""

    pretrained = True

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer = transformer
        self.takes_types = (
            "token_type_ids" in inspect.signature(transformer.forward).parameters
            and getattr(transformer.config, "type_vocab_size", 2) > 1
        )
        self._shortcut = _first_token.supports(transformer)

    def forward(self, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor | None = None) -> Tensor:
        types = token_type_ids if self.takes_types else None
        if self._shortcut:
            return _first_token.first_token_logits(self.transformer, input_ids, attention_mask, types)
        return self.plain_logits(input_ids=input_ids, attention_mask=attention_mask, token_type_ids=types)

    def plain_logits(self, **tokens: Tensor) -> Tensor:
        if not self.takes_types:
            tokens.pop("token_type_ids", None)
        return self.transformer(**tokens).logits

    @property
    def output(self) -> nn.Linear:  # type: ignore[override]
        """The layer that gives the logits."""
        linears = [module for module in self.transformer.modules() if isinstance(module, nn.Linear)]
        return [layer for layer in linears if layer.out_features == self.transformer.config.num_labels][-1]

    @property
    def embedding(self) -> nn.Module:  # type: ignore[override]
        """The word embeddings."""
        return self.transformer.get_input_embeddings()

    @property
    def size(self) -> tuple[int, int]:  # type: ignore[override]
        """The width, and the number of layers."""
        return self.transformer.config.hidden_size, self.transformer.config.num_hidden_layers

    @property
    def limit(self) -> int:  # type: ignore[override]
        """The most tokens that the model can read at once."""
        return token_limit(self.transformer)

    @classmethod
    def create(cls, purpose: Purpose, settings: TrainSettings) -> NewModel:
        if (Path(settings.model) / "run.json").is_file():
            raise GluError(f"{settings.model} is a run, and --model would forget its labels. Continue it with --from.")
        model, tokenizer = fetch(
            settings.model, purpose.labels, purpose.task, settings.dropout, settings.trust_remote_code
        )
        compose_accents(tokenizer.backend_tokenizer)
        return NewModel(model, tokenizer.backend_tokenizer, tokenizer.pad_token_id)

    @classmethod
    def check(cls, settings: TrainSettings) -> None:
        with loading(settings.model):
            trust = settings.trust_remote_code
            config = load_config(settings.model, trust)
            load_tokenizer(settings.model, config, trust)
        check_length(settings.max_length, getattr(config, "max_position_embeddings", None))

    def defaults(self, task: Task, rows: int) -> dict[str, Any]:
        """Wider encoders need lower rates."""
        rate = min(1e-3, 2e-4 * (384 / self.size[0]) ** 2)
        return {
            "learning_rate": float(f"{rate:.1g}"),
            "head_rate_factor": 15.0,
            "batch_size": 32,
            "loss": "bce" if task == "single-label" else "asymmetric",
        }

    def save(self, folder: Path, tokenizer: Tokenizer, manifest: Manifest) -> None:
        """The folder is also a plain transformers model."""
        assert manifest.window
        config = self.transformer.config
        # The generic class takes tokenizer.json as it is. A model's own class would undo a change to its normalizer.
        saved = transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer,
            model_max_length=manifest.window.max_length,
            model_input_names=["input_ids", *["token_type_ids"] * self.takes_types, "attention_mask"],
            pad_token=tokenizer.id_to_token(manifest.pad_id),
        )
        saved.backend_tokenizer.no_padding()
        saved.backend_tokenizer.no_truncation()
        config.tokenizer_class = None
        with quiet():
            self.transformer.save_pretrained(folder)
            saved.save_pretrained(folder)

    @classmethod
    def load(cls, folder: Path, trust_remote_code: bool = False) -> Encoder:
        with quiet():
            config = load_config(str(folder), trust_remote_code)
            return cls(
                transformers.AutoModelForSequenceClassification.from_pretrained(
                    folder, config=config, use_safetensors=True, trust_remote_code=trust_remote_code
                )
            )

    def rename_labels(self, labels: tuple[str, ...]) -> None:
        self.transformer.num_labels = len(labels)
        _name_labels(self.transformer.config, labels)


def _name_labels(config: Any, labels: Sequence[str]) -> None:
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: column for column, label in enumerate(labels)}


def token_limit(transformer: Any) -> int:
    """The most tokens that a transformers model can read at once."""
    positions = getattr(getattr(transformer.base_model, "embeddings", None), "position_embeddings", None)
    unused = getattr(positions, "padding_idx", None)  # RoBERTa and MPNet count positions from after this one
    return getattr(transformer.config, "max_position_embeddings", 512) - (0 if unused is None else unused + 1)


def load_config(name: str, trust_remote_code: bool = False) -> Any:
    """A model's configuration. transformers 4 would ignore the rotary settings as version 5 saves them."""
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)
    saved = getattr(config, "rope_parameters", None)
    if not saved or not _OLD_TRANSFORMERS:
        return config
    by_layer = {"full_attention": "global_rope_theta", "sliding_attention": "local_rope_theta"}
    if "rope_theta" in saved and hasattr(config, "rope_theta"):
        config.rope_theta = saved["rope_theta"]
        if saved.get("rope_type", "default") != "default":
            config.rope_scaling = {key: value for key, value in saved.items() if key != "rope_theta"}
    elif all(
        hasattr(config, by_layer.get(kind, "")) and settings.get("rope_type", "default") == "default"
        for kind, settings in saved.items()
    ):
        for kind, settings in saved.items():
            setattr(config, by_layer[kind], settings["rope_theta"])
    else:
        raise GluError(f"{name} has position settings that only transformers 5 reads. Install that version.")
    return config


def fetch(
    name: str, labels: Sequence[str], task: Task, dropout: float | None, trust_remote_code: bool
) -> tuple[Encoder, Any]:
    """A pretrained encoder with an output for each label, and its transformers tokenizer."""
    with loading(name):
        config = load_config(name, trust_remote_code)
        tokenizer = load_tokenizer(name, config, trust_remote_code)
        _name_labels(config, labels)
        config.problem_type = PROBLEM_TYPES[task]
        if config.pad_token_id is None:
            config.pad_token_id = tokenizer.pad_token_id
        if dropout is not None:
            keys = [key for key in _HEAD_DROPOUTS if hasattr(config, key)]
            if not keys:
                raise GluError(f"{name} has no dropout before its output layer. Leave --dropout out.")
            setattr(config, keys[0], dropout)
        transformer = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, config=config, ignore_mismatched_sizes=True, trust_remote_code=trust_remote_code
        )
    model = Encoder(transformer.to(torch.float32))
    if config.model_type == "bert":
        # The pooler was fitted to another task, or to none. In MiniLM it shrinks the first token's signal fivefold.
        nn.init.eye_(transformer.base_model.pooler.dense.weight)
        nn.init.zeros_(transformer.base_model.pooler.dense.bias)
    return model, tokenizer


_HEAD_DROPOUTS = ("seq_classif_dropout", "classifier_dropout_prob", "classifier_dropout", "cls_dropout")


def load_tokenizer(name: str, config: Any, trust_remote_code: bool = False) -> Any:
    """The model's fast tokenizer."""
    loader = transformers.AutoTokenizer
    if config.model_type == "albert" and transformers.utils.cached_file(
        name, "vocab.txt", _raise_exceptions_for_missing_entries=False
    ):
        loader = transformers.BertTokenizerFast  # IndoBERT-lite is an ALBERT with BERT's vocabulary
    tokenizer = loader.from_pretrained(name, trust_remote_code=trust_remote_code)
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise GluError(f"{name} has no tokenizer that can be saved as tokenizer.json. Choose another model.")
    if tokenizer.pad_token_id is None:
        raise GluError(f"The tokenizer of {name} has no padding token. Choose an encoder, such as a BERT model.")
    return tokenizer


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a model into one line."""
    try:
        with quiet():
            yield
    except GluError, MemoryError:
        raise
    except Exception as error:  # the hub, transformers, safetensors and tokenizers share no error type
        cause = " ".join(str(error).strip().partition("\n")[0].split())
        if "trust_remote_code" in str(error):
            advice = "It needs to run code of its own. If you trust its authors, add --trust-remote-code."
        elif Path(name).is_dir():
            advice = f"The folder needs a config.json, weights and a tokenizer. The cause: {cause}"
        else:
            advice = f"It is no folder here, and fetching it failed. Check the name and the network. The cause: {cause}"
        raise GluError(f"Cannot load the model {name}. {advice}") from error


@contextmanager
def quiet() -> Iterator[None]:
    """Silence transformers, which warns of every new output layer."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "mtime may not be reliable")  # of checkpoints within one second
            yield
    finally:
        transformers.logging.set_verbosity(level)
