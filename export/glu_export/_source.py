"""What is exported: a run, or any Hugging Face sequence classifier."""

from dataclasses import dataclass, replace

import torch
import transformers

from glu_fast._support.output import PathLike
from glu_serving.errors import GluError
from glu_serving.manifest import Kind, Manifest, Task, WindowRule
from glu_training.models.encoder import PROBLEM_TYPES, Encoder, load_config, load_tokenizer, loading
from glu_training.run import Run

_TASKS = {problem_type: task for task, problem_type in PROBLEM_TYPES.items()}


@dataclass(frozen=True)
class Source:
    """A model of our own to change, in fp32 on the CPU."""

    model: torch.nn.Module
    tokenizer: str  # the content of tokenizer.json
    manifest: Manifest
    run: Run | None
    task_guessed: bool = False

    @property
    def kind(self) -> Kind:
        return self.run.kind if self.run else "encoder"


def open_source(model: Run | PathLike, task: Task | None, pair: bool, trust_remote_code: bool) -> Source:
    """Read a run's model, or a Hugging Face model by its folder or name."""
    if not isinstance(model, Run):
        return _from_transformers(str(model), task, pair, trust_remote_code)
    if pair and not model.manifest.pair:
        raise GluError(f"{model.folder} was trained on single texts, so --pair does not apply.")
    if task not in (None, model.manifest.task):
        raise GluError(f"{model.folder} was trained as a {model.manifest.task} model, so --task does not apply.")
    run = replace(model)  # reads its weights afresh
    return Source(run.model.float(), run.tokenizer.to_str(), run.manifest, run)


def _from_transformers(name: str, task: Task | None, pair: bool, trust_remote_code: bool) -> Source:
    with loading(name):
        config = load_config(name, trust_remote_code)
        transformer, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, config=config, output_loading_info=True, trust_remote_code=trust_remote_code
        )
        tokenizer = load_tokenizer(name, config, trust_remote_code)
    if report["missing_keys"]:
        missing = min(report["missing_keys"])
        raise GluError(f"{name} is not a trained classifier: it has no {missing}. Train it with glu-fast train.")
    if config.problem_type == "regression":
        raise GluError(f"{name} is a regression model, and a bundle holds a classifier.")
    if task == "single-label" and config.num_labels == 1:
        raise GluError(f"{name} has one output, and a single-label model needs one for each class. Leave --task out.")
    stated = _TASKS.get(config.problem_type)
    guessed: Task = "multilabel" if config.num_labels == 1 else "single-label"  # as transformers' pipeline does
    model = Encoder(transformer.float()).eval()
    model.takes_types &= "token_type_ids" in tokenizer.model_input_names
    length = min(model.limit, tokenizer.model_max_length)  # the tokenizer's may be 1e30
    manifest = Manifest(
        labels=tuple(config.id2label[column] for column in range(config.num_labels)),
        thresholds=(0.5,) * config.num_labels,
        task=task or stated or guessed,
        pair=pair,
        window=WindowRule(length, overlap=length // 4),
        pad_id=tokenizer.pad_token_id if config.pad_token_id is None else config.pad_token_id,
    )
    return Source(model, tokenizer.backend_tokenizer.to_str(), manifest, None, task_guessed=not (task or stated))
