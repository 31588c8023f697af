"""Numba kernels: plain functions over arrays that check no bounds. Callers validate."""
