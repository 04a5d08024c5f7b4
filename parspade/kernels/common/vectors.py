"""Operations on whole vector registers, in portable LLVM IR. Each docstring gives the plain equivalent.

They read a full vector however little is needed, so their arrays have `PADDING` bytes on both sides.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from parspade.kernels.common.pointers import I1, I8, I32, I64, call_llvm, intrinsic
from parspade.model.layouts import WORDS

_INT = types.int64
_LANES = ir.VectorType(I32, WORDS)([I32(lane) for lane in range(WORDS)])


def _at(builder: Any, address: Any, lane: Any, lanes: int) -> Any:
    return builder.inttoptr(address, ir.VectorType(lane, lanes).as_pointer())


def _load(builder: Any, address: Any, lane: Any, lanes: int) -> Any:
    return builder.load(_at(builder, address, lane, lanes), align=1, typ=ir.VectorType(lane, lanes))


def _repeat(builder: Any, value: Any, lane: Any, lanes: int) -> Any:
    empty = ir.VectorType(lane, lanes)(ir.Undefined)
    first = builder.insert_element(empty, builder.trunc(value, lane), I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(I32, lanes)(None))


def _as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), I64)


@intrinsic
def equal_bytes(_: Any, address: Any, value: Any) -> Any:
    """Bit i of the result is `bytes[i] == value`, for 64 bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = _repeat(builder, values[1], I8, 64)
        return _as_bits(builder, builder.icmp_unsigned("==", _load(builder, values[0], I8, 64), wanted))

    return _INT(_INT, _INT), emit


@intrinsic
def equal_words(_: Any, address: Any, mask: Any, value: Any) -> Any:
    """Bit i of the result is `words[i] & mask == value`, for WORDS int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        masked = builder.and_(_load(builder, values[0], I32, WORDS), _repeat(builder, values[1], I32, WORDS))
        return _as_bits(builder, builder.icmp_unsigned("==", masked, _repeat(builder, values[2], I32, WORDS)))

    return _INT(_INT, _INT, _INT), emit


@intrinsic
def copy_words(_: Any, source: Any, target: Any, start: Any, added: Any, flags: Any) -> Any:
    """`target[:] = source`, then `target[start:] = target[start:] + added | flags`, for WORDS int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = _load(builder, values[0], I32, WORDS)
        first, addend, bits = (_repeat(builder, value, I32, WORDS) for value in values[2:])
        from_start = builder.icmp_signed(">=", _LANES, first)
        changed = builder.select(from_start, builder.or_(builder.add(words, addend), bits), words)
        builder.store(changed, _at(builder, values[1], I32, WORDS), align=1)

    return types.void(_INT, _INT, _INT, _INT, _INT), emit


@intrinsic
def mixed_sum(_: Any, address: Any, start: Any, count: Any) -> Any:
    """`sum(mix(words[i]) * (2 * i + 1) for i in range(start, count)[:WORDS])`, all in uint32.

    `mix(word)` is `product ^ product >> 15`, where `product = word * 0x9E3779B1`. It reads only those words.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(value: int) -> Any:
            return _repeat(builder, I64(value), I32, WORDS)

        index = builder.add(_LANES, _repeat(builder, values[1], I32, WORDS))
        inside = builder.icmp_signed(
            "<", _LANES, _repeat(builder, builder.sub(values[2], values[1]), I32, WORDS)
        )
        first = _at(builder, builder.add(values[0], builder.mul(values[1], I64(4))), I32, WORDS)
        words = call_llvm(
            builder, f"llvm.masked.load.v{WORDS}i32.p0", _LANES.type, first, I32(4), inside, constant(0)
        )
        product = builder.mul(words, constant(0x9E3779B1))
        mixed = builder.xor(product, builder.lshr(product, constant(15)))
        terms = builder.mul(mixed, builder.add(builder.add(index, index), constant(1)))
        return builder.zext(call_llvm(builder, f"llvm.vector.reduce.add.v{WORDS}i32", I32, terms), I64)

    return _INT(_INT, _INT, _INT), emit


@intrinsic
def keep_where_bit(_: Any, source: Any, bitsets: Any, bit: Any, target: Any) -> Any:
    """`target[:n] = source[bitsets & bit != 0]` for 16 int32 and 16 int64; returns n."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        tested = builder.and_(_load(builder, values[1], I64, 16), _repeat(builder, values[2], I64, 16))
        flags = builder.icmp_unsigned("!=", tested, tested.type(None))
        words = _load(builder, values[0], I32, 16)
        kept = call_llvm(builder, "llvm.experimental.vector.compress.v16i32", words.type, words, flags, words)
        builder.store(kept, _at(builder, values[3], I32, 16), align=1)
        return builder.ctpop(_as_bits(builder, flags))

    return _INT(_INT, _INT, _INT, _INT), emit


@intrinsic
def count_bits(_: Any, bitsets: Any, count: Any, shift: Any, totals: Any) -> Any:
    """`totals[i] += sum(bitset >> i & 1 for bitset in bitsets) << shift`, for at most 255 bitsets."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        narrow, wide = ir.VectorType(I8, 64), ir.VectorType(I64, 64)
        sums = cgutils.alloca_once(builder, narrow)
        builder.store(narrow(None), sums)
        with cgutils.for_range(builder, values[1]) as loop:
            word = builder.inttoptr(builder.add(values[0], builder.mul(loop.index, I64(8))), I64.as_pointer())
            flags = builder.bitcast(builder.load(word, typ=I64), ir.VectorType(I1, 64))
            builder.store(builder.sub(builder.load(sums), builder.sext(flags, narrow)), sums)
        added = builder.shl(builder.zext(builder.load(sums), wide), _repeat(builder, values[2], I64, 64))
        total = builder.add(_load(builder, values[3], I64, 64), added)
        builder.store(total, _at(builder, values[3], I64, 64), align=1)

    return types.void(_INT, _INT, _INT, _INT), emit


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """`bits.bit_length() - 1`, for bits other than 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sub(I64(63), builder.ctlz(values[0], I1(1)))

    return _INT(_INT), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """`(bits & -bits).bit_length() - 1`, for bits other than 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], I1(1))

    return _INT(_INT), emit
