"""Wide loads and bit instructions that Numba has no Python spelling for. LLVM compiles them for any CPU."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I64 = ir.IntType(64)
_BLOCK = ir.VectorType(ir.IntType(8), 64)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any) -> Any:
    """A pointer to `kind` at any position of a byte array, which honours NUMBA_BOUNDSCHECK."""
    array = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for position in (at, builder.add(at, _I64(context.get_abi_sizeof(kind) - 1))):
            cgutils.do_boundscheck(context, builder, position, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), kind.as_pointer())


def _load(context: Any, builder: Any, signature: Any, args: Any, kind: Any) -> Any:
    return builder.load(_address(context, builder, signature.args[0], args[0], args[1], kind), align=1)


def _each(byte: int) -> Any:
    return ir.Constant(_BLOCK, [byte] * 64)


@intrinsic
def load_word(typing: Any, data: Any, at: Any) -> Any:
    """The eight bytes from `data[at]` on, as a little-endian uint64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(context, builder, signature, args, _I64)

    return types.uint64(data, types.int64), build


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the cache. Any position is safe, as nothing is read."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address, number = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])
        return context.get_dummy_value()

    return types.none(array, types.int64), build


@intrinsic
def nonzero_bytes(typing: Any, data: Any, at: Any) -> Any:
    """A uint64 whose bit i says that the byte `data[at + i]` is not zero."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = _load(context, builder, signature, args, _BLOCK)
        return builder.bitcast(builder.icmp_unsigned("!=", block, _each(0)), _I64)

    return types.uint64(data, types.int64), build


@intrinsic
def bytes_before_zero(typing: Any, data: Any, at: Any) -> Any:
    """How many bytes from `data[at]` on are not zero, counting 16 at most."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        piece = ir.VectorType(ir.IntType(8), 16)
        zeros = builder.icmp_unsigned("==", _load(context, builder, signature, args, piece), ir.Constant(piece, None))
        return builder.zext(builder.cttz(builder.bitcast(zeros, ir.IntType(16)), ir.IntType(1)(0)), _I64)

    return types.int64(data, types.int64), build


@intrinsic
def fold_ascii(typing: Any, data: Any, at: Any, out: Any, to: Any) -> Any:
    """Copy 64 bytes: ASCII letters in lower case, digits and "_" as they are, and zero for all else.

    Bit i of the result says that byte i was not ASCII.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def among(block: Any, first: str, count: int) -> Any:
            return builder.icmp_unsigned("<", builder.sub(block, _each(ord(first))), _each(count))

        block = _load(context, builder, signature, args, _BLOCK)
        lower = builder.or_(block, _each(32))
        others = builder.select(builder.or_(among(block, "0", 10), among(block, "_", 1)), block, _each(0))
        target = _address(context, builder, signature.args[2], args[2], args[3], _BLOCK)
        builder.store(builder.select(among(lower, "a", 26), lower, others), target, align=1)
        return builder.bitcast(builder.icmp_signed("<", block, _each(0)), _I64)

    return types.uint64(data, types.int64, out, types.int64), build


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
