import numpy as np
import pyarrow as pa
import pytest

from glu_fast.tables import ReadOptions, read_dataset, read_rows, scan_dataset, scan_datasets, survey, write_table


def contents(data):
    gaps = None if data.unannotated is None else data.unannotated.to_dense().tolist()
    labels = (data.labels.names, data.labels.to_dense().tolist(), gaps, data.aspects)
    return data.model_inputs(), labels, data.synthetic.tolist(), data.sources.tolist()


@pytest.mark.parametrize("extension", [".csv", ".parquet", ".jsonl"])
@pytest.mark.parametrize("layout", ["names", "partial", "aspects"])
def test_every_pass_agrees_with_reading_whole(tmp_path, streamed, extension, layout):
    chance, size = np.random.default_rng(0), 300
    columns, options = {
        "names": ({"label": [f"class {at // 25}" for at in range(size)]}, {}),
        "partial": ({"a": chance.integers(0, 2, size), "b": chance.integers(-1, 2, size)}, {"partial_labels": True}),
        "aspects": (
            {name: chance.choice(["pos", "neg", "neut"], size) for name in "ab"},
            {"absent": "neut", "with_values": True},
        ),
    }[layout]
    made = {"source_row": np.arange(size) // 2, "synthetic": np.arange(size) % 2}
    table = pa.table({"id": np.arange(size), "text": [f"row number {at}" for at in range(size)], **columns, **made})
    for at in range(3):
        write_table(tmp_path / f"{at}{extension}", table.slice(100 * at, 100))
    whole, scan = read_dataset(tmp_path, ReadOptions(**options)), scan_dataset(tmp_path, ReadOptions(**options))
    assert whole.aspects == ((("a=neg", "a=pos"), ("b=neg", "b=pos")) if layout == "aspects" else ())
    if layout == "partial":
        assert whole.unannotated.to_dense()[:, 1].tolist() == (columns["b"] == -1).tolist()

    found = survey(scan)
    assert (found.single_label, sum(found.part_rows)) == (layout == "names", size)
    assert (found.labels.to_dense() == whole.labels.to_dense()).all() and (found.synthetic == whole.synthetic).all()

    first = 0
    for batch in scan_datasets(scan, names=found.labels.names):
        assert len(batch) < size and "id" not in batch.table.column_names
        assert contents(batch) == contents(whole.take(np.arange(first, first + len(batch))))
        first += len(batch)
    assert first == size

    for positions in (np.array([3, 3, 7, 299]), np.zeros(0, int)):
        assert contents(read_rows(scan, positions, found, table=False)) == contents(whole.take(positions))
        assert read_rows(scan, positions).table.to_pylist() == whole.take(positions).table.to_pylist()
