"""Teaching one model with another's scores. A lesson is a text and the scores that the student should give it."""

from ._lessons import Lessons, prepare_lessons

__all__ = ["Lessons", "prepare_lessons"]
