"""Products of integer matrices, with the dot-product instructions of x86 processors.

torch can do these too, but it either rearranges the weights for every product or keeps them in a private form that
processes cannot share, and it compiles anew for each shape. Here the right-hand matrix is a plain array of `panels`.

Both matrices are read as 32-bit words, which hold four bytes or two 16-bit integers that are neighbours in the sum.
One instruction multiplies a word of the left matrix by a word of each of LANES columns, and adds to LANES sums. numba
does not find that instruction by itself, so the innermost loop, over one tile of the result, is written for LLVM.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from discover_core.arrays import Array, Bytes, Floats, Ints
from discover_core.kernels.lanes import FEATURES, call
from discover_core.kernels.options import inline, kernel

AVAILABLE = "+avx2" in FEATURES and not config.DISABLE_JIT  # type: ignore[attr-defined]
"""Whether the processor that numba compiles for can run these kernels. Haswell is the oldest that can."""
LANES = 16 if "+avx512vnni" in FEATURES else 8
_VNNI = LANES == 16 or "+avxvnni" in FEATURES
LARGEST_WEIGHT = 127 if _VNNI else 63
"""Without VNNI, the sum of two products of bytes must fit 16 bits, so the right matrix has only seven."""
ROWS, COLUMNS = 12 if LANES == 16 else 6 if _VNNI else 4, 2 * LANES
"""The shape of a tile: as many sums as stay in registers."""

_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_WORDS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(ir.FloatType(), LANES)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), 4 * LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def _add_products(builder: Any, sums: Any, left: Any, right: Any, of_bytes: bool) -> Any:
    """Add the dot product of each lane's two words to its sum. The left bytes are unsigned, and all else is signed."""
    if _VNNI:
        return call(builder, f"x86.avx512.vpdp{'bu' if of_bytes else 'ws'}sd.{32 * LANES}", _WORDS, sums, left, right)
    left, right = (builder.bitcast(words, _BYTES if of_bytes else _SHORTS) for words in (left, right))
    if of_bytes:
        left, right = call(builder, "x86.avx2.pmadd.ub.sw", _SHORTS, left, right), _SHORTS([1] * 2 * LANES)
    return builder.add(sums, call(builder, "x86.avx2.pmadd.wd", _WORDS, left, right))


@intrinsic
def _tile(
    _: Any, left: Any, steps: Any, panels: Any, columns: Any, out: Any, where: Any
) -> tuple[Any, Callable[..., None]]:
    """One tile of `product`. `where` holds its first row, its panel, the word of the next panel from which to
    prefetch, how many words to move that on in each round, and `add`.
    """

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def array(n: int) -> tuple[Any, Any]:
            """The address of an array of 32-bit items, and the number of those along its first axis' step."""
            parts = context.make_array(signature.args[n])(context, builder, values[n])
            return parts.data, builder.lshr(builder.extract_value(parts.strides, 0), _INDEX(2))

        def address(of: tuple[Any, Any], row: Any, column: Any, kind: Any) -> Any:
            row, column = (_INDEX(one) if isinstance(one, int) else one for one in (row, column))
            word = builder.gep(
                builder.bitcast(of[0], _INT.as_pointer()), [builder.add(builder.mul(row, of[1]), column)]
            )
            return builder.bitcast(word, kind.as_pointer())

        def load(of: tuple[Any, Any], row: Any, column: Any, kind: Any) -> Any:
            return builder.load(address(of, row, column, kind), align=4)

        def in_every_lane(value: Any) -> Any:
            one = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
            return builder.shuffle_vector(one, one, _WORDS(None))

        lefts, row_steps, rights, terms, results = map(array, range(5))
        first, panel, share, pace, add = cgutils.unpack_tuple(builder, values[5])
        rows = [builder.add(first, _INDEX(row)) for row in range(ROWS)]
        sums = [[cgutils.alloca_once_value(builder, _WORDS(None)) for _ in range(2)] for _ in rows]
        with cgutils.for_range(builder, builder.udiv(rights[1], _INDEX(COLUMNS))) as loop:
            here = builder.mul(loop.index, _INDEX(COLUMNS))
            halves = [load(rights, panel, builder.add(here, _INDEX(half * LANES)), _WORDS) for half in range(2)]
            # Each tile asks memory for its share of the next panel.
            ahead = address(
                rights, builder.add(panel, _INDEX(1)), builder.add(share, builder.mul(loop.index, pace)), _INT
            )
            call(builder, "prefetch.p0", ir.VoidType(), ahead, _INT(0), _INT(2), _INT(1))
            for row, own in zip(rows, sums, strict=True):
                word = in_every_lane(load(lefts, row, loop.index, _INT))
                for half, total in zip(halves, own, strict=True):
                    builder.store(
                        _add_products(builder, builder.load(total), word, half, left.dtype == types.uint8), total
                    )
        for half in range(2):
            column = builder.add(builder.mul(panel, _INDEX(COLUMNS)), _INDEX(half * LANES))
            offset, step, bias = (load(terms, n, column, _FLOATS) for n in range(3))
            for row, own in zip(rows, sums, strict=True):
                value = builder.fmul(builder.fadd(builder.sitofp(builder.load(own[half]), _FLOATS), offset), step)
                value = builder.fadd(builder.fmul(value, in_every_lane(load(row_steps, row, 0, ir.FloatType()))), bias)
                old = builder.select(add, load(results, row, column, _FLOATS), _FLOATS(None))
                builder.store(builder.fadd(old, value), address(results, row, column, _FLOATS), align=4)

    return types.void(left, steps, panels, columns, out, where), write


@inline
def product(left: Array, steps: Floats, panels: Ints, columns: Floats, out: Floats, add: bool) -> None:
    """out = steps * (left @ right + columns[0]) * columns[1] + columns[2], added to `out` if `add` is set.

    left: (M, K) uint8 if `right` is int8, or else both are int16. M is a multiple of ROWS. steps: (M,) float32.
    panels: (N / COLUMNS, words, COLUMNS) int32, the (K, N) matrix `right` as `to_panels` lays it out.
    columns: (3, N) float32. out: (M, N) float32.

    The sums are exact, so a row of the result depends on no other row.
    """
    tiles = len(left) // ROWS
    pace = min(-(-COLUMNS // tiles), 16)
    for panel in range(len(panels)):
        for tile in range(tiles):
            where = (tile * ROWS, panel, tile * pace * panels.shape[1], pace, add)
            _tile(left, steps, panels, columns, out, where)  # type: ignore[call-arg]


@kernel
def multiply(left: Bytes, steps: Floats, panels: Ints, columns: Floats, out: Floats, add: bool) -> None:
    """`product`, for Python to call."""
    product(left, steps, panels, columns, out, add)


def to_panels(weights: Array) -> Ints:
    """(N, K) int8 or int16, the transposed right matrix, as (N / COLUMNS, words, COLUMNS) int32."""
    words = weights.view(np.int32)
    return np.ascontiguousarray(words.reshape(-1, COLUMNS, words.shape[1]).transpose(0, 2, 1))
