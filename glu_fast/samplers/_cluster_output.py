"""Write the kept rows of a cluster run. Workers write their own shards where they can."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .._support.output import SHARDS, PathLike, whole_output
from ..core.arrays import offsets
from ..glu.cluster import ClusterExecutor
from ..glu.passes import Selection
from ..glu.sources import group_parts
from ..tables import Scan
from ..tables.files import extension_of

_SHARD_BYTES = 256 << 20  # of kept rows, unpacked


class _LeftToClientError(Exception):
    """The workers cannot write this output."""


def write_from_cluster(
    scan: Scan, selection: Selection, output: PathLike, force: bool, cluster: ClusterExecutor
) -> None:
    """Let the workers write a folder of shards if they all see it. Otherwise the rows come here to be written."""
    if not extension_of(output):
        try:
            return _write_shards(scan, selection, output, force, cluster)
        except _LeftToClientError:
            pass
    return scan.write_rows(selection.positions, selection.part_rows, output, force, map=cluster.stream)


def _write_shards(scan: Scan, selection: Selection, output: PathLike, force: bool, cluster: ClusterExecutor) -> None:
    with whole_output(output, inputs=scan.inputs, force=force, replaces=SHARDS) as draft:
        staging = draft.with_name(f"{draft.name}-staging")  # what a killed worker leaves here is not moved
        staging.mkdir()
        if not cluster.can_write(staging):
            raise _LeftToClientError
        shards = _plan_shards(scan, selection, cluster.threads)
        paths = [staging / f"part-{number:05d}.parquet" for number in range(len(shards))]
        calls = list(zip(shards, paths, strict=True))
        schemas = [schema for _, schema in cluster.map(_Shard.write, calls, "Writing")]
        if any(schema != schemas[0] for schema in schemas):  # only a single writer can settle on one type a column
            raise _LeftToClientError
        draft.mkdir()
        for path in paths:
            path.rename(draft / path.name)


@dataclass(frozen=True)
class _Shard:
    """Consecutive parts of the input, and the rows to write of them."""

    scan: Scan
    positions: np.ndarray  # counted from the first of these parts
    part_rows: list[int]

    def write(self, path: Path) -> tuple[None, pa.Schema]:
        self.scan.write_rows(self.positions, self.part_rows, path, force=True, map=map)
        return None, pq.read_schema(path)


def _plan_shards(scan: Scan, selection: Selection, threads: int) -> list[_Shard]:
    positions, part_rows = selection.positions, selection.part_rows
    first_rows = offsets(np.array(part_rows))
    input_bytes = _SHARD_BYTES * int(first_rows[-1]) // len(positions)
    shards, first_part = [], 0
    for parts in group_parts(scan.parts, threads, input_bytes):
        end_part = first_part + len(parts)
        low, high = np.searchsorted(positions, first_rows[[first_part, end_part]])
        if low < high:
            kept = positions[low:high] - first_rows[first_part]
            shards.append(_Shard(replace(scan, parts=parts), kept, part_rows[first_part:end_part]))
        first_part = end_part
    return shards
