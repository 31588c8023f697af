"""Rows a second of glu-fast's training step in each precision, against a plain transformers step. CUDA if present.

It needs only PyTorch and transformers, and downloads nothing: the model has all-MiniLM-L6-v2's shape and random
weights, and the rows are random tokens with the lengths of short comments. So it runs on a bare GPU machine:

    PYTHONPATH=.:training:serving python -m benchmarks.training_steps
"""

import sys
import time

import numpy as np
import torch
import transformers

from benchmarks.common import show
from glu_fast.core.labels import Labels
from glu_serving.manifest import WindowRule
from glu_serving.windows import Windows
from glu_training._examples import Examples, Truth
from glu_training._objective import Objective
from glu_training.hardware import autocast, choose_device, steady_kernels, tensors
from glu_training.losses import Loss
from glu_training.models.encoder import Encoder

DEVICE = torch.device(choose_device("auto"))
BATCH, LABELS = 32, 8
STEPS = int(sys.argv[1]) if sys.argv[1:] else 300 if DEVICE.type == "cuda" else 20
SHAPE = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}


def examples():
    """A row has label n if token 1 + n is in it."""
    random, rows = np.random.default_rng(0), BATCH * STEPS
    offsets = np.r_[0, (4 + random.gamma(3, 5, rows).astype(np.int64)).cumsum()]
    ids = random.integers(1, 100, offsets[-1], np.int32)
    owners, cues = np.repeat(np.arange(rows), np.diff(offsets)), ids <= LABELS
    labels = Labels.from_pairs(owners[cues], ids[cues] - 1, rows, list("abcdefgh"))
    windows = Windows(ids, np.zeros(len(ids), np.int8), offsets, np.arange(rows + 1), 0, WindowRule())
    return Examples(windows, labels, Truth(labels), rows, lambda epoch: np.arange(rows))


def new_model():
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=5000, num_labels=LABELS, problem_type="multi_label_classification", **SHAPE
    )
    return transformers.BertForSequenceClassification(config).to(DEVICE).train()


def run_steps(model, loss_of, batches, precision):
    """Rows a second, first steps included, since a new shape of batch may cost a plan; and the last losses' mean."""
    optimiser = torch.optim.AdamW(model.parameters(), 2e-4, fused=True)
    scaler = torch.amp.GradScaler(DEVICE.type, enabled=precision == "fp16")
    started, losses = time.perf_counter(), []
    for rows in batches:
        loss = loss_of(rows)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        losses.append(loss.detach())
    last = float(torch.stack(losses[-20:]).mean())  # this waits for the device
    if not np.isfinite(last):
        raise SystemExit(f"Training in {precision} gave a loss of {last}.")
    return BATCH * len(batches) / (time.perf_counter() - started), last


def ours(data, precision):
    loss = Loss("bce", "multilabel", data.labels.counts, data.epoch_rows)
    objective = Objective(Encoder(new_model()), loss, data, precision).to(DEVICE).train()
    with steady_kernels():
        return run_steps(objective, lambda rows: objective(rows)["loss"], data.batches(BATCH, 1, 0, 0), precision)


def plain(data, precision):
    model = new_model()

    def loss_of(rows):
        with autocast(DEVICE, precision):
            targets = torch.from_numpy(data.targets[rows]).to(DEVICE)
            return model(**tensors(data.windows, rows, DEVICE), labels=targets).loss

    return run_steps(model, loss_of, data.batches(BATCH, 1, 0, 0), precision)


def main() -> None:
    data, rows = examples(), []
    run_steps(model := new_model(), lambda _: model.classifier.bias.sum(), [None], "fp32")  # starts the device
    for precision in ["fp32", "bf16", "fp16"] if DEVICE.type == "cuda" else ["fp32", "bf16"]:
        (our_rate, our_loss), (their_rate, their_loss) = ours(data, precision), plain(data, precision)
        rows.append((precision, their_rate, our_rate, f"{our_rate / their_rate:.1f}x", their_loss, our_loss))
    hardware = torch.cuda.get_device_name() if DEVICE.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    title = f"{STEPS} steps on {hardware}, PyTorch {torch.__version__}, transformers {transformers.__version__}"
    header = ("Precision", "transformers, rows/s", "glu-fast, rows/s", "Ratio", "Its last loss", "Our last loss")
    show(title, header, rows)


if __name__ == "__main__":
    main()
