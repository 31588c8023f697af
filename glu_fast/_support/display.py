"""How a result shows itself: in a line, as a table in a notebook, and as a data frame."""

from abc import ABC, abstractmethod
from html import escape
from importlib.util import find_spec
from typing import Any

from glu_serving.errors import GluError

from .terminal import cell_text

_MOST_ROWS_SHOWN = 60


class Displayed(ABC):
    """A result with one main table. A dataclass that inherits this needs `repr=False`."""

    @abstractmethod
    def headline(self) -> str:
        """The result in one short line."""

    @abstractmethod
    def records(self) -> list[dict[str, Any]]:
        """The rows of the main table. Each has the same keys, and plain values."""

    def to_frame(self) -> Any:
        """The main table as a pandas data frame. For another library, pass it `records()`."""
        if find_spec("pandas") is None:
            raise GluError("to_frame needs pandas. Install it, or use records(), which gives a list of dictionaries.")
        import pandas

        return pandas.DataFrame(self.records())

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline()}>"

    def _repr_html_(self) -> str:
        records = self.records()
        shown = records[:_MOST_ROWS_SHOWN]
        header = _html_row("th", shown[0]) if shown else ""
        body = "".join(_html_row("td", record.values()) for record in shown)
        rest = f"<p>The first {len(shown)} of {len(records):,} rows.</p>" if len(shown) < len(records) else ""
        return f"<p>{escape(self.headline())}</p><table><thead>{header}</thead><tbody>{body}</tbody></table>{rest}"


def _html_row(tag: str, values: Any) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell_text(value))}</{tag}>" for value in values) + "</tr>"
