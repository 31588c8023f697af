"""Which rows are copies of one another. Splitting, training and testing all ask here."""

from ._groups import CopyFinder, CopyGroups, copy_groups, link_groups
from ._held_out import HeldOut, with_synthetic_copies

__all__ = ["CopyFinder", "CopyGroups", "HeldOut", "copy_groups", "link_groups", "with_synthetic_copies"]
