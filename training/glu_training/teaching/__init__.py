"""Teaching one model with another's scores. A lesson is a text and the scores that the student should give it."""

from ._lessons import DEFAULT_BUDGET, Lessons, prepare_lessons

__all__ = ["DEFAULT_BUDGET", "Lessons", "prepare_lessons"]
