"""The error that a user can fix, and the words that such messages share."""

from collections.abc import Iterable
from importlib.util import find_spec


class GluError(ValueError):
    """Bad input or settings. The message is one line that names the cause and what to do."""


class MissingExtraError(GluError, ImportError):
    """An optional dependency is not installed."""


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message; a long name or a long list is cut short."""
    shown = [name if len(name) <= 60 else name[:57] + "..." for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def require(extra: str, *modules: str) -> None:
    """Raise `MissingExtraError`, with the command that installs `extra`, unless all `modules` are installed."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        target = f".[{extra}]" if find_spec("glu_fast") else f"./serving[{'cpu' if extra == 'serve' else extra}]"
        raise MissingExtraError(f'This needs {", ".join(missing)}. In a clone of glu-fast, run: pip install "{target}"')
