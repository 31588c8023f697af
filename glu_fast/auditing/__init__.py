"""The rows whose labels are worth a second look."""

from ._files import audit_files
from ._result import Audit
from ._suspicion import SUSPICIOUS

__all__ = ["SUSPICIOUS", "Audit", "audit_files"]
