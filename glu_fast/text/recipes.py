"""From the names of presets and steps to a cleaning recipe with its word lists."""

from glu_serving.cleaning import STEPS, Recipe
from glu_serving.errors import GluError, require

from .._support.output import PathLike
from .word_lists import indonesian_stopwords, read_slang

PRESETS = {
    "bert-vs-lstm": ("lowercase", "symbols", "punctuation", "digits", "stopwords", "whitespace"),
    "similarity": ("slang", "lowercase", "symbols", "punctuation", "digits", "whitespace"),
}


def load_recipe(preset_or_steps: str, slang: PathLike | None = None) -> Recipe:
    """The recipe for comma-separated presets and steps, such as "bert-vs-lstm,stem".

    `slang` is a table of informal words and their replacements; naming one adds the `slang` step.
    """
    names = preset_or_steps.lower().replace(",", " ").split()
    unknown = [name for name in names if name not in PRESETS and name not in STEPS]
    if unknown or not names:
        raise GluError(
            f"Unknown cleaning recipe {(unknown or [preset_or_steps])[0]!r}. "
            f"Name presets ({', '.join(PRESETS)}) or steps ({', '.join(STEPS)}), with commas between."
        )
    steps = {step for name in names for step in PRESETS.get(name, [name])}
    if slang is not None:
        steps.add("slang")
    elif "slang" in steps:
        raise GluError(f"The recipe {preset_or_steps!r} replaces slang. Name a two-column dictionary with --slang.")
    return Recipe(
        steps,
        slang=None if slang is None else read_slang(slang),
        stopwords=indonesian_stopwords() if "stopwords" in steps else (),
        roots=_indonesian_roots() if "stem" in steps else (),
    )


def _indonesian_roots() -> list[str]:
    require("text", "Sastrawi")
    from Sastrawi.Stemmer.StemmerFactory import StemmerFactory

    return [word for word in StemmerFactory().get_words() if word.split() == [word]]
