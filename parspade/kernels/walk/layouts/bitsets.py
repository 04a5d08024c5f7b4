"""Selecting and counting over an array of 64-bit sets, in portable LLVM IR. Zeros pad the array."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from parspade.kernels.common.pointers import I8, I32, I64, call_llvm, intrinsic
from parspade.kernels.common.vectors import as_bits, load_vector, repeated, vector_at

_INT = types.int64
# For each set of 8 lanes, their numbers as the bytes of one word.
_LANE_LISTS = [
    sum(lane << 8 * at for at, lane in enumerate(i for i in range(8) if mask >> i & 1)) for mask in range(256)
]
MOST_COUNTED = 240


@intrinsic
def keep_where_bit(_: Any, source: Any, bitsets: Any, bit: Any, target: Any) -> Any:
    """`target[:n] = source[bitsets >> bit & 1 != 0]` for 16 int32 and 16 int64; returns n."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Without that instruction, LLVM compresses one lane at a time. A table of permutations is 5x as fast.
        compresses = "+avx512f" in context.codegen().magic_tuple()[2]
        lanes, kept = 16 if compresses else 8, I64(0)
        for first in range(0, 16, lanes):
            sets = load_vector(builder, builder.add(values[1], I64(8 * first)), I64, lanes)
            raised = builder.shl(sets, repeated(builder, builder.sub(I64(63), values[2]), I64, lanes))
            flags = builder.icmp_signed("<", raised, sets.type(None))
            words = load_vector(builder, builder.add(values[0], I64(4 * first)), I32, lanes)
            if compresses:
                words = call_llvm(
                    builder, "llvm.experimental.vector.compress.v16i32", words.type, words, flags, words
                )
            else:
                words = _permuted(builder, words, as_bits(builder, flags))
            builder.store(
                words,
                vector_at(builder, builder.add(values[3], builder.mul(kept, I64(4))), I32, lanes),
                align=1,
            )
            kept = builder.add(kept, builder.ctpop(as_bits(builder, flags)))
        return kept

    return _INT(_INT, _INT, _INT, _INT), emit


def _permuted(builder: Any, words: Any, mask: Any) -> Any:
    name = "lane_lists"
    table = builder.module.globals.get(name) or cgutils.global_constant(
        builder, name, ir.ArrayType(I64, 256)(_LANE_LISTS)
    )
    entry = builder.ptrtoint(builder.gep(table, [I64(0), mask]), I64)
    order, result = builder.zext(load_vector(builder, entry, I8, 8), words.type), words
    for lane in map(I32, range(8)):
        result = builder.insert_element(
            result, builder.extract_element(words, builder.extract_element(order, lane)), lane
        )
    return result


@intrinsic
def count_bits(_: Any, bitsets: Any, count: Any, counts: Any) -> Any:
    """`counts[i % 8 * 8 + i // 8] = sum(bitset >> i & 1 for bitset in bitsets)`, as 64 bytes.

    `count` is from 1 to MOST_COUNTED. Sums of up to 15 are kept in nibbles, four sets at a time.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        four, eight = ir.VectorType(I64, 4), ir.VectorType(I64, 8)

        def part(vector: Any, shift: int, mask: int) -> Any:
            return builder.and_(builder.lshr(vector, four([shift] * 4)), four([mask] * 4))

        def shuffled(one: Any, other: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(one, other, ir.VectorType(I32, len(lanes))(list(lanes)))

        def lane_sums(vectors: list[Any]) -> Any:
            """`[sum(vector) for vector in vectors]`, for four."""
            pairs = [
                builder.add(shuffled(*two, 0, 4, 2, 6), shuffled(*two, 1, 5, 3, 7))
                for two in (vectors[:2], vectors[2:])
            ]
            return builder.add(shuffled(*pairs, 0, 1, 4, 5), shuffled(*pairs, 2, 3, 6, 7))

        totals = cgutils.alloca_once_value(builder, eight(None))
        with cgutils.for_range_slice(builder, I64(0), values[1], I64(60)) as (start, _):
            nibbles = [cgutils.alloca_once_value(builder, four(None)) for _ in range(4)]
            stop = call_llvm(builder, "llvm.smin.i64", I64, builder.add(start, I64(60)), values[1])
            with cgutils.for_range_slice(builder, start, stop, I64(4)) as (index, _):
                sets = load_vector(builder, builder.add(values[0], builder.mul(index, I64(8))), I64, 4)
                for shift, sums in enumerate(nibbles):
                    builder.store(
                        builder.add(builder.load(sums), part(sets, shift, 0x1111111111111111)), sums
                    )
            low, high = (
                lane_sums([part(builder.load(sums), shift, 0x0F0F0F0F0F0F0F0F) for sums in nibbles])
                for shift in (0, 4)
            )
            builder.store(builder.add(builder.load(totals), shuffled(low, high, *range(8))), totals)
        builder.store(builder.load(totals), vector_at(builder, values[2], I64, 8), align=1)

    return types.void(_INT, _INT, _INT), emit
