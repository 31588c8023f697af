"""Single machine instructions that Numba has no Python spelling for. They compile on every CPU that LLVM supports."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I64 = ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any, size: int) -> Any:
    """An unaligned load of `size` bytes from a byte array, which honours NUMBA_BOUNDSCHECK."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    if context.enable_boundscheck:
        for at in (args[1], builder.add(args[1], _I64(size - 1))):
            cgutils.do_boundscheck(context, builder, at, array.nitems)
    return builder.load(builder.bitcast(builder.gep(array.data, [args[1]]), kind.as_pointer()), align=1)


@intrinsic
def load_word(typing: Any, data: Any, at: Any) -> Any:
    """The eight bytes from `data[at]` on, as a little-endian uint64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, signature, args, _I64, 8)

    return types.uint64(data, types.int64), build


@intrinsic
def top_bits(typing: Any, data: Any, at: Any) -> Any:
    """A uint64 whose bit i is the top bit of the byte `data[at + i]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        loaded = _load(context, builder, signature, args, vector, 64)
        return builder.bitcast(builder.icmp_signed("<", loaded, ir.Constant(vector, None)), _I64)

    return types.uint64(data, types.int64), build


@intrinsic
def fold_multiply(typing: Any, left: Any, right: Any) -> Any:
    """The high half of the 128-bit product, exclusive-or the low half."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.xor(builder.trunc(product, _I64), builder.trunc(builder.lshr(product, wide(64)), _I64))

    return types.uint64(types.uint64, types.uint64), build


@intrinsic
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """How many bits are set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), build
