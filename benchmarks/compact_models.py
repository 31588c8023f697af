"""The models that the compact benchmarks compare, each trained once into the cache."""

from benchmarks.common import CACHE
from benchmarks.training_quality import aspects, fine_tuned, one_choice, parts_of
from glu_export import export
from glu_training import TrainSettings

FOLDER = CACHE / "compact"


def teacher(data):
    """A transformer with its test evaluation: MiniLM-L6 on all rows, or for Indonesian the default model."""
    return aspects(data) if data in ("hoasa", "casa") else one_choice(data, "all rows", seed=0)


def student(data):
    settings = TrainSettings(model="compact", teacher=teacher(data)[0])
    return fine_tuned(f"{data}-student", parts_of(data), settings)


def alone(data):
    """A compact model with no teacher. It trains in seconds, and runs as fast as a student."""
    return fine_tuned(f"{data}-alone", parts_of(data), TrainSettings(model="compact"))


def bundle(model, precision="fp32"):
    """The bundle that one of the three functions above gives on GoEmotions."""
    folder = FOLDER / model.__name__
    if not folder.exists():
        export(model("goemotions")[0], folder, precision=precision)
    return folder
