"""A TOML grid, read into its cells. Light to import, and touches no data or model."""

import difflib
import math
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from glu_fast._support.output import PathLike
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import ReadOptions
from glu_serving.errors import GluError

from ..models import kind_of
from ..settings import TrainSettings

PARTS = ("train", "valid", "test")
MOST_CELLS = 10_000
_RESAMPLING = [field.name for field in fields(Resampling) if field.name != "seed"]
_TRAINING = ["preset", *(field.name for field in fields(TrainSettings) if field.name != "resampling")]


@dataclass(frozen=True)
class Cell:
    """One run. An arm is a subset with a model; its cells differ in hyperparameters and seed."""

    subset: str
    model: str
    arm: str
    varied: str  # the hyperparameters that the arm has several values of, as "learning_rate=0.001"
    settings: TrainSettings
    size_of: str | None = None  # the subset whose row count this one keeps

    @property
    def name(self) -> str:
        """The cell in a few words."""
        return ", ".join(filter(None, [self.arm, self.varied, f"seed {self.settings.seed}"]))


@dataclass(frozen=True)
class Grid:
    """The data and the cells of an experiment. Cells come seed by seed, so that a stopped grid has every arm."""

    title: str
    files: dict[str, list[Path]]  # by part; "train" alone is split into all three
    options: ReadOptions
    cells: list[Cell]


def read_grid(path: PathLike) -> Grid:
    """Read and check a grid file. Its paths are relative to its folder."""
    path = Path(path)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(document, ["title", "data", "settings", "subsets", "models"], "the file")
        files, options = _read_data(_table(document, "data"), path.parent)
        cells = sorted(_read_cells(document, path.parent), key=lambda cell: cell.settings.seed)
    except UnicodeDecodeError:
        raise GluError(f"{path} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise GluError(f"{path} is not valid TOML: {error}.") from None
    except GluError as error:
        raise GluError(f"{path}: {error}") from None
    return Grid(str(document.get("title", path.stem)), files, options, cells)


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    if not isinstance(table := parent.get(name, {}), dict):
        raise GluError(f"{name} must be a table of settings; got {table!r}.")
    return table


def _check_keys(table: Iterable[str], known: list[str], where: str) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
            raise GluError(f"Unknown key {key!r} in {where}. {advice}")


def _read_data(table: dict[str, Any], folder: Path) -> tuple[dict[str, list[Path]], ReadOptions]:
    _check_keys(table, [*PARTS, *(field.name for field in fields(ReadOptions))], "[data]")
    given = {name: value if isinstance(value, list) else [value] for name, value in table.items()}
    files = {part: [_path(folder, name) for name in given[part]] for part in PARTS if given.get(part)}
    if set(files) not in ({"train"}, set(PARTS)):
        raise GluError("[data] needs train, valid and test, or train alone, which is then split 80/10/10.")
    options = {name: value for name, value in table.items() if name not in PARTS}
    for name, value in options.items():
        flag = isinstance(getattr(ReadOptions, name), bool)
        if isinstance(value, bool) != flag or not isinstance(value, str | int | float | list | dict):
            raise GluError(f"{name} must be {'true or false, without quotes' if flag else 'a string'}; got {value!r}.")
    if isinstance(options.get("label_names"), str):
        options["label_names"] = str(_path(folder, options["label_names"]))
    return files, ReadOptions(**options)


def _path(folder: Path, name: Any) -> Path:
    return folder / Path(str(name)).expanduser()


def _read_cells(document: dict[str, Any], folder: Path) -> Iterator[Cell]:
    """A subset's keys override a model's, which override [settings]. Every list is an axis."""
    shared = _table(document, "settings")
    subsets, models = (_table(document, name) for name in ("subsets", "models"))
    _check_keys(shared, _TRAINING, "[settings]")
    for name in models:
        _check_keys(_table(models, name), _TRAINING, f"[models.{name}]")
    for name in subsets:
        _check_keys(_table(subsets, name), _RESAMPLING + _TRAINING, f"[subsets.{name}]")
    if not models and isinstance(shared.get("model"), list):
        models = {str(model): {"model": model} for model in _axis("model", shared["model"])}
    count = 0
    for subset, model in product(subsets or ["all rows"], models or [""]):
        arm = " / ".join(filter(None, [subset if len(subsets) > 1 or not model else "", model]))
        merged = shared | models.get(model, {}) | subsets.get(subset, {})
        axes = {name: _axis(name, values) for name, values in merged.items()}
        if (count := count + math.prod(map(len, axes.values()))) > MOST_CELLS:
            raise GluError(f"The grid has more than {MOST_CELLS:,} cells. Shorten its lists.")
        for values in product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            varied = " ".join(f"{name}={chosen[name]}" for name in axes if len(axes[name]) > 1 and name != "seed")
            size_of = chosen.pop("keep") if isinstance(chosen.get("keep"), str) else None
            if size_of is not None and not _has_one_size(subsets.get(size_of)):
                raise GluError(
                    f"keep = {size_of!r} in [subsets.{subset}] must be a number, or name a subset of one fixed size."
                )
            try:
                settings = _settings(chosen, size_of is not None, folder)
            except GluError as error:
                raise GluError(f"In {arm}, {error}") from None
            yield Cell(subset, model or settings.model, arm, varied, settings, size_of)


def _axis(name: str, given: Any) -> list[Any]:
    values = given if isinstance(given, list) else [given]
    flag = isinstance(getattr(TrainSettings, name, None), bool)
    if not values or not all(isinstance(one, str | int | float) and isinstance(one, bool) == flag for one in values):
        kind = "true or false" if flag else "a number, a string or a list of them"
        raise GluError(f"{name} must be {kind}; got {given!r}.")
    if name in ("model", "clean", "slang", "start_from", "teacher", "unlabelled") and not all(
        isinstance(one, str) for one in values
    ):
        raise GluError(f"{name} must be a string in quotes, or a list of them; got {given!r}.")
    if name == "keep" and any(one == 1 and isinstance(one, int) for one in values):
        raise GluError("keep = 1 could mean one row or all of them; write 1.0 for all.")
    if len(set(values)) < len(values):
        raise GluError(f"{name} lists a value twice: {given!r}.")
    return values


def _has_one_size(subset: dict[str, Any] | None) -> bool:
    if subset is None or isinstance(subset.get("keep"), str):
        return False
    return not any(isinstance(subset.get(name), list) for name in _RESAMPLING)


def _settings(chosen: dict[str, Any], sized_later: bool, folder: Path) -> TrainSettings:
    training = {name: value for name, value in chosen.items() if name not in _RESAMPLING}
    if "slang" in training:
        training["slang"] = _path(folder, training["slang"]).resolve()
    if "model" in training and kind_of(training["model"]) == "encoder" and _path(folder, training["model"]).is_dir():
        training["model"] = _path(folder, training["model"]).resolve()
    for name in ("start_from", "teacher", "unlabelled"):
        if name in training:
            training[name] = _path(folder, training[name]).resolve()
    settings = TrainSettings.from_dict({"redraw": False} | training)  # a grid compares fixed subsets unless it says
    resampling = {name: value for name, value in chosen.items() if name in _RESAMPLING}
    if sized_later:
        resampling["keep"] = 1.0
    return replace(settings, resampling=Resampling(**resampling, seed=settings.seed)) if resampling else settings
