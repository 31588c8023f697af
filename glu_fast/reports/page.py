"""The one HTML page that every report uses: a single file, with no script, in which users' text stays text."""

import base64
import io
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

import jinja2
import matplotlib
import matplotlib.figure
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .._support.output import PathLike, whole_output

COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's, for colour blindness
GREY = "#8a939e"

_STYLE: Any = {
    "text.parse_math": False,  # a label may be named "$5-$10"
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script shows
    "svg.hashsalt": "glu-fast",
    "font.size": 9.5,
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # what XML or UTF-8 cannot hold


@dataclass(frozen=True)
class Heading:
    """The title of a section."""

    text: str


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A list of findings, a sentence or two each."""

    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    """A command to copy."""

    text: str


@dataclass(frozen=True)
class Table:
    """Whole numbers get thousands separators, other numbers three decimals. A long table scrolls."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """A matplotlib figure, drawn inside `plot`. Two that are up to 5 inches wide sit side by side."""

    figure: Any
    caption: str = ""


Block = Heading | Text | Bullets | Code | Table | Figure


@contextmanager
def plot(width: float = 10.0, height: float = 3.6) -> Iterator[Axes]:
    """Yield axes in the shared style; afterwards, `Figure(axes.figure, caption)` is the block. Sizes are inches."""
    with matplotlib.rc_context(_STYLE):
        yield matplotlib.figure.Figure((width, height), layout="constrained").subplots()


@contextmanager
def plot_grid(n_plots: int, columns: int, width: float = 10.0, height: float = 2.0) -> Iterator[list[Axes]]:
    """As `plot`, for small plots in one figure. `height` is that of each row of them."""
    rows = -(-n_plots // columns)
    with matplotlib.rc_context(_STYLE):
        figure = matplotlib.figure.Figure((width, height * rows + 0.4), layout="constrained")
        yield [figure.add_subplot(rows, columns, at + 1) for at in range(n_plots)]


def plain_log_ticks(axis: Axis) -> None:
    """Number a logarithmic axis as 1, 10, 1,000. Matplotlib's own numbers are mathtext, which the style turns off."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def shorten(name: str, width: int = 28) -> str:
    """`name` on one line that fits beside an axis; the middle of a long one goes."""
    name = _UNPRINTABLE.sub("\ufffd", " ".join(name.split()))
    return name if len(name) <= width else f"{name[: width // 2]}…{name[-(width // 2 - 1) :]}"


def write_page(
    path: PathLike, title: str, blocks: Iterable[Block], *, force: bool = False, inputs: Iterable[PathLike] = ()
) -> None:
    """Write `blocks` as one HTML file that needs no network. It never replaces one of `inputs`."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(cell=_cell, image=_image, numeric=_numeric_columns)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.render(title=title, blocks=[(type(block).__name__, block) for block in blocks])
    with whole_output(path, inputs=inputs, force=force) as draft:
        draft.write_text(_UNPRINTABLE.sub("\ufffd", page), encoding="utf-8")


def _cell(value: Any) -> str:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return f"{int(value):,}"
    if isinstance(value, Real) and not isinstance(value, bool):
        return f"{float(value):,.3f}" if math.isfinite(value) else ""
    return "" if value is None else str(value)


def _numeric_columns(table: Table) -> list[bool]:
    return [any(isinstance(row[at], Real) for row in table.rows) for at in range(len(table.header))]


def _image(figure: Any) -> str:
    """The figure as a data URL. Inside `<img>`, an SVG runs no script and its ids cannot clash with another's."""
    drawing = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = _UNPRINTABLE.sub("\ufffd", drawing.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg[svg.index("<svg") :].encode()).decode()
