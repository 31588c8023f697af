"""Which rows are copies of one another. Splitting, training and testing all ask here."""

from ._groups import CopyFinder, CopyGroups, copy_groups, find_copies, link_groups
from ._held_out import HeldOut, Texts, with_synthetic_copies

__all__ = [
    "CopyFinder",
    "CopyGroups",
    "HeldOut",
    "Texts",
    "copy_groups",
    "find_copies",
    "link_groups",
    "with_synthetic_copies",
]
