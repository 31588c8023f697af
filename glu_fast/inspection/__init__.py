"""What a data set holds."""

from ._files import inspect_files
from ._result import Inspection

__all__ = ["Inspection", "inspect_files"]
