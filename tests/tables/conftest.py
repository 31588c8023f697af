import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes exactly as given, and return the path."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def streamed(monkeypatch):
    """Treat files of a few kilobytes as too large to hold, with several parts of several blocks each."""
    monkeypatch.setattr("glu_fast.tables._scan.HELD_BYTES", 0)
    monkeypatch.setattr("glu_fast.tables._scan.PART_BYTES", 3_000)
    monkeypatch.setattr("glu_fast.tables.files.BLOCK_BYTES", 700)


@pytest.fixture
def read():
    """The rows of a data set as (text, set of label names)."""
    from glu_fast.tables import ReadOptions, read_dataset

    def rows(paths, **options):
        data = read_dataset(paths, ReadOptions(**options))
        return [(text, set(data.labels.names_of(row))) for row, text in enumerate(data.texts.to_pylist())]

    return rows
