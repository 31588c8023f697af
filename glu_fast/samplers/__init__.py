"""Samplers with `fit_resample`, one a module."""
