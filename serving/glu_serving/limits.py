"""What the server accepts."""

from dataclasses import asdict, dataclass

from .errors import GluError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Past these a request gets 413, 422 and 429."""

    max_body: int = 1_000_000  # bytes in a request
    max_texts: int = 256  # in a request
    max_queue: int = 2048  # texts waiting; a long one counts once more for every 500 characters

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int) or value < 1:
                raise GluError(f"{name} must be a whole number of 1 or more; got {value!r}.")
