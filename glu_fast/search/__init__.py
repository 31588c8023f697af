"""Exact searches for the nearest and the farthest rows."""
