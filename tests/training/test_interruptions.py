import errno
import json
import os
import signal
import subprocess
import sys

import pytest
import torch
from filelock import FileLock

from glu_fast.samplers.methods import Resampling
from glu_serving.errors import GluError
from glu_training import Run, _job, _trainer, train
from glu_training.run import UNFINISHED


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def job(files, tiny):
    """Three epochs of 13 steps, each on fresh rows."""

    def start(output, force=False, **changes):
        settings = tiny(**{"epochs": 3, "batch_size": 7, "resampling": Resampling(keep=85)} | changes)
        return train(files / "small.csv", output, settings=settings, force=force)

    return start


@pytest.fixture(scope="module")
def undisturbed(job, tmp_path_factory):
    return job(tmp_path_factory.mktemp("undisturbed"))


def interrupt(job, output, monkeypatch, step):
    def on_step_begin(self, args, state, control, **_):
        if state.global_step == step:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_trainer._Clock, "on_step_begin", on_step_begin)
        job(output)


def test_the_seed_decides_the_weights(job, undisturbed, tmp_path):
    assert weights(job(tmp_path / "same").folder) == weights(undisturbed.folder)
    assert weights(job(tmp_path / "other", seed=1).folder) != weights(undisturbed.folder)


@pytest.mark.parametrize(("seconds", "resumed_at"), [(300, 13), (0, 20)], ids=["after an epoch", "within an epoch"])
def test_resuming_gives_the_same_weights(job, undisturbed, tmp_path, monkeypatch, caplog, seconds, resumed_at):
    monkeypatch.setattr(_trainer, "CHECKPOINT_SECONDS", seconds)
    interrupt(job, tmp_path, monkeypatch, 23)
    (tmp_path / UNFINISHED / "checkpoint-26").mkdir()  # as a kill during a checkpoint leaves it
    (tmp_path / UNFINISHED / "checkpoint-26" / "trainer_state.json").write_text('{"best')
    with pytest.raises(GluError, match="has not finished"):
        Run.load(tmp_path)
    with pytest.raises(GluError, match="differs in: learning_rate"):
        job(tmp_path, learning_rate=0.01)
    with caplog.at_level("INFO", "glu_training"):
        run = job(tmp_path)
    assert f"Resuming from step {resumed_at}." in caplog.text
    assert weights(tmp_path) == weights(undisturbed.folder)
    assert [epoch.valid_loss for epoch in run.history] == [epoch.valid_loss for epoch in undisturbed.history]
    assert not (tmp_path / UNFINISHED).exists()


def test_a_full_disk_loses_neither_the_old_run_nor_the_training(job, undisturbed, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    old = weights(job(tmp_path, epochs=1).folder)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(GluError, match="already exists"):
        job(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(GluError, match="Make room"):
        patch.setattr(_job, "write_curves", full)
        job(tmp_path, force=True)
    assert weights(Run.load(tmp_path).folder) == old
    monkeypatch.setattr(_trainer._Trainer, "train", None)  # every epoch is done already
    assert weights(job(tmp_path, force=True).folder) == weights(undisturbed.folder)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_second_run_into_one_folder_is_refused(job, tmp_path):
    (tmp_path / UNFINISHED).mkdir()
    with FileLock(tmp_path / UNFINISHED / "lock"), pytest.raises(GluError, match="Another process"):
        job(tmp_path, force=True)


def test_the_output_may_not_hold_the_data(job, files):
    with pytest.raises(GluError, match="would overwrite the input"):
        job(files, force=True)


KILLED = """
import os, signal, sys
from glu_fast.cli import main
from glu_training import _trainer
def on_step_begin(self, args, state, control, **_):
    if state.global_step == 30:
        os.kill(os.getpid(), signal.SIGKILL)
_trainer._Clock.on_step_begin = on_step_begin
main(sys.argv[1:])
"""


def test_a_killed_process_is_resumed(job, undisturbed, files, tiny, tmp_path):
    flags = [
        "-o",
        tmp_path,
        "--model",
        tiny().model,
        "--epochs",
        "3",
        "--batch-size",
        "7",
        "--keep",
        "85",
        "--device",
        "cpu",
    ]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    done = subprocess.run([sys.executable, "-c", KILLED, "train", files / "small.csv", *flags], env=environment)
    assert done.returncode == -signal.SIGKILL
    assert weights(job(tmp_path).folder) == weights(undisturbed.folder)


def test_two_processes_share_the_rows_and_write_one_run(files, tiny, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    flags = ["--model", tiny().model, "--epochs", "4", "--batch-size", "8", "--device", "cpu", "--json"]
    command = [*launch, "-m", "glu_fast", "train", files / "train.csv", "-o", tmp_path, *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["scores"]["macro_f1"] > 0.95
    assert done.stderr.count("Epoch 1 of 4") == 1 and "2 processes" in done.stderr
    run = Run.load(tmp_path)
    assert run.best.macro_f1 == pytest.approx(run.scores["macro_f1"], abs=0.03)  # the shared validation was whole


def test_a_process_that_trains_ends_with_its_own_last_line(files, tmp_path):
    flags = ["--model", "compact", "--epochs", "1", "-o", tmp_path / "run"]
    command = [sys.executable, "-m", "glu_fast", "train", files / "small.csv", *flags]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
    assert done.stdout.splitlines()[-1].startswith("Wrote epoch 1")
