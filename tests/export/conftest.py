import csv
import random
from pathlib import Path

import pytest

WORDS = "the we they saw had very near house today pizza soup tennis football rain snow".split()  # noqa: SIM905
CUES = {"food": {"pizza", "soup"}, "sport": {"tennis", "football"}, "weather": {"rain", "snow"}}
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}
ARCHITECTURES = {
    "bert": SIZES,
    "distilbert": {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 64},
    "roberta": SIZES | {"type_vocab_size": 1},
    "xlm-roberta": SIZES | {"type_vocab_size": 1},
    "electra": SIZES | {"embedding_size": 16},
    "albert": SIZES | {"embedding_size": 16},  # this one and the next two go through Optimum unchanged
    "mpnet": SIZES,
    "deberta-v2": SIZES | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
}


@pytest.fixture(scope="session")
def run():
    """A tiny trained BERT, whose labels are those of CUES."""
    return Path(__file__).resolve().parents[1] / "fixtures" / "format-1" / "run"


@pytest.fixture(scope="session")
def texts():
    pick = random.Random(0)
    return [" ".join(pick.choices(WORDS[:9] * 3 + WORDS[9:], k=pick.randrange(14))) for _ in range(120)]


@pytest.fixture(scope="session")
def valid(texts, tmp_path_factory):
    path = tmp_path_factory.mktemp("valid") / "valid.csv"
    with open(path, "w", newline="") as file:
        rows = [[text, *(int(not cues.isdisjoint(text.split())) for cues in CUES.values())] for text in texts]
        csv.writer(file).writerows([["text", *CUES], *rows])
    return path


@pytest.fixture(scope="session")
def random_classifier(tmp_path_factory):
    """The folder of a Hugging Face classifier in which no weight, bias or norm is at its neutral value."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    def save(architecture="bert", head=True, **changes):
        words = ["<s>", "<pad>", "</s>", "<unk>", *WORDS]
        backend = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="<unk>"))
        backend.pre_tokenizer = pre_tokenizers.Whitespace()
        has_types = architecture in ("bert", "electra", "albert")
        backend.post_processor = (processors.BertProcessing if has_types else processors.RobertaProcessing)(
            ("</s>", 2), ("<s>", 0)
        )
        tokenizer = transformers.PreTrainedTokenizerFast(  # its length is 1e30, and its pad id is not the model's
            tokenizer_object=backend,
            pad_token="<unk>",
            model_input_names=["input_ids", *["token_type_ids"] * has_types, "attention_mask"],
        )
        settings = {"vocab_size": len(words), "max_position_embeddings": 40, "pad_token_id": 1}
        settings |= {"id2label": dict(enumerate(CUES)), "problem_type": "multi_label_classification"}
        config = transformers.AutoConfig.for_model(architecture, **ARCHITECTURES[architecture] | settings | changes)
        torch.manual_seed(0)
        model = (transformers.AutoModelForSequenceClassification if head else transformers.AutoModel).from_config(
            config
        )
        for parameter in model.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
        folder = tmp_path_factory.mktemp(architecture)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save


@pytest.fixture(autouse=True)
def no_footprint(request, monkeypatch):
    """Measuring takes a new process for each export, so only the tests that name it do that."""
    if "footprint" not in request.node.name:
        monkeypatch.setattr("glu_export._footprint.measure", lambda *_: None)
