"""Operations on whole vector registers, in portable LLVM IR. Each docstring gives the plain equivalent.

They read a full vector however little is needed, so their arrays have `PADDING` bytes on both sides.
"""

from typing import Any

from llvmlite import ir
from numba.core import types

from parspade.kernels.common.pointers import I1, I8, I32, I64, call_llvm, intrinsic
from parspade.model.layouts import WORDS

HALF, TAGGED = WORDS // 2, 8
_INT = types.int64
_LANES = ir.VectorType(I32, WORDS)([I32(lane) for lane in range(WORDS)])


def vector_at(builder: Any, address: Any, lane: Any, lanes: int) -> Any:
    return builder.inttoptr(address, ir.VectorType(lane, lanes).as_pointer())


def load_vector(builder: Any, address: Any, lane: Any, lanes: int) -> Any:
    return builder.load(vector_at(builder, address, lane, lanes), align=1, typ=ir.VectorType(lane, lanes))


def repeated(builder: Any, value: Any, lane: Any, lanes: int) -> Any:
    empty = ir.VectorType(lane, lanes)(ir.Undefined)
    first = builder.insert_element(empty, builder.trunc(value, lane), I32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(I32, lanes)(None))


def as_bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), I64)


@intrinsic
def equal_bytes(_: Any, address: Any, value: Any) -> Any:
    """Bit i of the result is `bytes[i] == value`, for 64 bytes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = repeated(builder, values[1], I8, 64)
        return as_bits(builder, builder.icmp_unsigned("==", load_vector(builder, values[0], I8, 64), wanted))

    return _INT(_INT, _INT), emit


@intrinsic
def equal_words(_: Any, address: Any, mask: Any, value: Any) -> Any:
    """Bit i of the result is `words[i] & mask == value`, for WORDS int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        masked = builder.and_(
            load_vector(builder, values[0], I32, WORDS), repeated(builder, values[1], I32, WORDS)
        )
        return as_bits(builder, builder.icmp_unsigned("==", masked, repeated(builder, values[2], I32, WORDS)))

    return _INT(_INT, _INT, _INT), emit


@intrinsic
def copy_words(_: Any, source: Any, target: Any, start: Any, added: Any, flags: Any) -> Any:
    """`target[:] = source`, then `target[start:] = target[start:] + added | flags`, for WORDS int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = load_vector(builder, values[0], I32, WORDS)
        first, addend, bits = (repeated(builder, value, I32, WORDS) for value in values[2:])
        from_start = builder.icmp_signed(">=", _LANES, first)
        changed = builder.select(from_start, builder.or_(builder.add(words, addend), bits), words)
        builder.store(changed, vector_at(builder, values[1], I32, WORDS), align=1)

    return types.void(_INT, _INT, _INT, _INT, _INT), emit


@intrinsic
def copy_tagged(_: Any, source: Any, target: Any, mask: Any, added: Any, tags: Any, tag: Any) -> Any:
    """`target[:] = (source & mask) + added` and `tags[:] = tag`, for TAGGED int32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kept, addend, same = (repeated(builder, values[at], I32, TAGGED) for at in (2, 3, 5))
        words = builder.add(builder.and_(load_vector(builder, values[0], I32, TAGGED), kept), addend)
        builder.store(words, vector_at(builder, values[1], I32, TAGGED), align=1)
        builder.store(same, vector_at(builder, values[4], I32, TAGGED), align=1)

    return types.void(*[_INT] * 6), emit


@intrinsic
def longer_ago(_: Any, address: Any, time: Any, span: Any) -> Any:
    """Bit i of the result is `uint64(time - times[i]) > span`, for HALF int64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        now, most = (repeated(builder, value, I64, HALF) for value in values[1:])
        ages = builder.sub(now, load_vector(builder, values[0], I64, HALF))
        return as_bits(builder, builder.icmp_unsigned(">", ages, most))

    return _INT(_INT, _INT, _INT), emit


@intrinsic
def mixed_sum(_: Any, address: Any, start: Any, count: Any) -> Any:
    """`sum(mix(words[i]) * (2 * i + 1) for i in range(start, count)[:WORDS])`, all in uint32.

    `mix(word)` is `product ^ product >> 15`, where `product = word * 0x9E3779B1`. It reads only those words.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def constant(value: int) -> Any:
            return repeated(builder, I64(value), I32, WORDS)

        index = builder.add(_LANES, repeated(builder, values[1], I32, WORDS))
        inside = builder.icmp_signed(
            "<", _LANES, repeated(builder, builder.sub(values[2], values[1]), I32, WORDS)
        )
        first = vector_at(builder, builder.add(values[0], builder.mul(values[1], I64(4))), I32, WORDS)
        words = call_llvm(
            builder, f"llvm.masked.load.v{WORDS}i32.p0", _LANES.type, first, I32(4), inside, constant(0)
        )
        product = builder.mul(words, constant(0x9E3779B1))
        mixed = builder.xor(product, builder.lshr(product, constant(15)))
        terms = builder.mul(mixed, builder.add(builder.add(index, index), constant(1)))
        return builder.zext(call_llvm(builder, f"llvm.vector.reduce.add.v{WORDS}i32", I32, terms), I64)

    return _INT(_INT, _INT, _INT), emit


@intrinsic
def bits_set(_: Any, bits: Any) -> Any:
    """`bits.bit_count()`."""
    return _INT(_INT), lambda context, builder, signature, values: builder.ctpop(values[0])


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
