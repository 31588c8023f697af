"""Dot products between two sets of dense float32 rows, on the calling thread.

BLAS does the same, but at half the speed wherever it does not recognise a processor that has AVX-512.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from .jit import kernel

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES  # as Numba's cache keys
# A tile of products is summed in vector registers, and takes three quarters of them.
_TILE_ROWS = 6
_TILE_COLUMNS = 64 if "+avx512f" in _FEATURES else 16


def aligned_zeros(size: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector load spans two."""
    zeros = np.zeros(size + 16, np.float32)
    return zeros[-zeros.ctypes.data % 64 // 4 :][:size]


def as_strips(rows: np.ndarray) -> np.ndarray:
    """The right-hand rows of `multiply`, transposed a tile's width at a time."""
    n_strips, n_columns = -(-len(rows) // _TILE_COLUMNS), rows.shape[1]
    strips = aligned_zeros(n_strips * n_columns * _TILE_COLUMNS).reshape(n_strips, n_columns, _TILE_COLUMNS)
    for strip, first in zip(strips, range(0, len(rows), _TILE_COLUMNS), strict=True):
        some = rows[first : first + _TILE_COLUMNS]
        strip[:, : len(some)] = some.T
    return strips


@intrinsic
def _multiply_tile(typing: Any, left: Any, rows: Any, strips: Any, strip: Any, products: Any) -> Any:
    """Set the products of these `rows` of `left` with one strip."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), _TILE_COLUMNS)
        zeros, lanes = ir.Constant(vector, None), ir.Constant(ir.VectorType(ir.IntType(32), _TILE_COLUMNS), None)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{_TILE_COLUMNS}f32"
        )
        left_value, rows_value, strips_value, number, products_value = args

        def address(kind: Any, value: Any, *index: Any) -> Any:
            array = context.make_array(kind)(context, builder, value)
            return cgutils.get_item_pointer(
                context, builder, kind, array, index, boundscheck=context.enable_boundscheck
            )

        totals = [(row, cgutils.alloca_once_value(builder, zeros)) for row in cgutils.unpack_tuple(builder, rows_value)]
        n_columns = builder.extract_value(context.make_array(left)(context, builder, left_value).shape, 1)
        with cgutils.for_range(builder, n_columns) as loop:
            source = address(strips, strips_value, number, loop.index, number.type(0))
            theirs = builder.load(builder.bitcast(source, vector.as_pointer()), align=4)
            for row, total in totals:
                value = builder.load(address(left, left_value, row, loop.index))
                first_lane = builder.insert_element(zeros, value, ir.IntType(32)(0))
                ours = builder.shuffle_vector(first_lane, first_lane, lanes)
                builder.store(builder.call(multiply_add, [ours, theirs, builder.load(total)]), total)
        for row, total in totals:
            target = address(products, products_value, row, builder.mul(number, number.type(_TILE_COLUMNS)))
            builder.store(builder.load(total), builder.bitcast(target, vector.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(left, types.UniTuple(types.intp, _TILE_ROWS), strips, types.intp, products), build


@kernel
def multiply(left: np.ndarray, strips: np.ndarray) -> np.ndarray:
    """The product of each row of `left` with each row in `strips`. Columns past the last of those rows are zero."""
    products = np.empty((len(left), len(strips) * _TILE_COLUMNS), np.float32)
    last = len(left) - 1
    for start in range(0, len(left), 16 * _TILE_ROWS):  # as many rows as stay in the cache while the strips pass
        for strip in range(len(strips)):
            for at in range(start, min(start + 16 * _TILE_ROWS, len(left)), _TILE_ROWS):
                rows = at, min(at + 1, last), min(at + 2, last), min(at + 3, last), min(at + 4, last), min(at + 5, last)
                _multiply_tile(left, rows, strips, strip, products)
    return products
