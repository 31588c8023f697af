"""Rows a second of fine-tuning, against transformers' Trainer. Uses CUDA where it is present.

Every contender trains the same model on random rows of one file, 32 a step, for one epoch. The clock covers the steps,
not loading, tokenising, validation or saving. The peers' first step is left out as warm-up; glu-fast's is counted.
"""

import tempfile
import time

import numpy as np
import torch
import transformers

from benchmarks.common import DATA, show
from glu_fast.tables import ReadOptions, read_dataset
from glu_training import TrainSettings, train
from glu_training.hardware import choose_device, choose_precision
from glu_training.models.encoder import quiet
from glu_training.settings import DEFAULT_MODEL

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GOEMOTIONS = ReadOptions(header=False, text="1", labels="2", label_names=DATA / "goemotions" / "labels.txt")
HOASA = ReadOptions(labels="ac..wifi", absent="neut")
BATCH = 32
DEVICE = choose_device("auto")
PRECISION = choose_precision("auto", DEVICE)


class Stopwatch(transformers.TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, *_, **__):
        if DEVICE == "cuda":
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


def sample(data, steps):
    rows = BATCH * steps * (20 if DEVICE == "cuda" else 1)
    return data.take(np.random.default_rng(0).permutation(len(data))[:rows])


def trainer_rate(name, data, padding=False, **arguments):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=len(data.labels.names), problem_type="multi_label_classification"
    )
    rows = [
        {**tokenizer(text, padding=padding, truncation=True, max_length=128), "labels": labels}
        for text, labels in zip(data.texts.to_pylist(), data.labels.to_dense().astype(float).tolist(), strict=True)
    ]
    watch = Stopwatch()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            num_train_epochs=1,
            per_device_train_batch_size=BATCH,
            use_cpu=DEVICE == "cpu",
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **arguments,
        )
        collator = transformers.DataCollatorWithPadding(tokenizer)
        trainer = transformers.Trainer(model, arguments, collator, rows, callbacks=[watch])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    return (len(rows) - BATCH) / (watch.times[-1] - watch.times[0])


def our_rate(name, data, valid):
    with tempfile.TemporaryDirectory() as folder:
        run = train(data, folder, valid=valid, settings=TrainSettings(model=name, epochs=1))
    return run.rows["train"] / run.seconds


def table(title, name, files, options, steps):
    data, valid = (read_dataset(DATA / file, options) for file in files)
    mixed = {PRECISION: True} if PRECISION != "fp32" else {}
    with quiet():
        rates = {
            "The papers' recipe: padded to 128, fp32, plain AdamW": trainer_rate(
                name, sample(data, 2), "max_length", optim="adamw_torch"
            ),
            "Trainer's defaults, with dynamic padding": trainer_rate(name, sample(data, steps // 4)),
            f"Trainer with {PRECISION} and length-grouped batches": trainer_rate(
                name, sample(data, steps), group_by_length=True, **mixed
            ),
        }
    ours = our_rate(name, sample(data, steps), valid.take(np.arange(100)))
    rows = [(recipe, rate, f"{ours / rate:.1f}x") for recipe, rate in rates.items()]
    hardware = torch.cuda.get_device_name() if DEVICE == "cuda" else f"{torch.get_num_threads()} CPU threads"
    show(f"{title} ({hardware}, {PRECISION})", ("Training", "Rows/s", "glu-fast is"), [*rows, ("glu-fast", ours, "")])


def main() -> None:
    files = ("goemotions/train.tsv", "goemotions/dev.tsv")
    table("Fine-tuning all-MiniLM-L6-v2 on GoEmotions", MINILM, files, GOEMOTIONS, 50)
    files = ("hoasa/train_preprocess.csv", "hoasa/valid_preprocess.csv")
    table("Fine-tuning the default model on HoASA", DEFAULT_MODEL, files, HOASA, 16)


if __name__ == "__main__":
    main()
