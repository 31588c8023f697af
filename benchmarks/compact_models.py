"""GoEmotions, and the models that the compact benchmarks compare, each trained once into the cache."""

from functools import cache

from benchmarks.common import CACHE, DATA

FOLDER = CACHE / "compact"
TEACHER = "sentence-transformers/all-MiniLM-L6-v2"


@cache
def part(name):
    """The official "train", "dev" or "test" part."""
    from glu_fast.tables import ReadOptions, read_dataset

    folder = DATA / "goemotions"
    options = ReadOptions(header=False, text="1", labels="2", label_names=folder / "labels.txt")
    return read_dataset(folder / f"{name}.tsv", options)


def _run(name, **settings):
    folder = FOLDER / f"{name}-run"
    if not (folder / "run.json").exists():
        from glu_training import TrainSettings, train

        train(part("train"), folder, valid=part("dev"), test=part("test"), settings=TrainSettings(**settings))
    return folder


def _bundle(name, run, precision="fp32"):
    folder = FOLDER / name
    if not folder.exists():
        from glu_export import export

        export(run(), folder, precision=precision)
    return folder


def _teacher():
    return _run("teacher", model=TEACHER)


def teacher_bundle():
    """The transformer, in int8. Training it takes about ten minutes."""
    return _bundle("teacher", _teacher, "int8")


def student_bundle():
    """The compact model that the transformer teaches."""
    return _bundle("student", lambda: _run("student", model="compact", teacher=_teacher()))


def compact_bundle():
    """A compact model with no teacher. It trains in seconds, and runs as fast as a student."""
    return _bundle("alone", lambda: _run("alone", model="compact"))
