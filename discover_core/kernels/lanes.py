"""Arithmetic on LANES 32-bit integers at once, for kernels that numba cannot vectorise by itself.

Each operation is defined by a line of numpy, which is what runs outside a kernel. Inside one, the lanes live in two
vector registers and the operation is a few instructions, chosen for the processor that numba compiles for. All choices
give the same integers. Lanes also have +, - and *.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from discover_core.arrays import Array, Int8s, Ints
from discover_core.kernels.options import F

_CONFIG: Any = config
FEATURES = set((get_host_cpu_features() if _CONFIG.CPU_FEATURES is None else _CONFIG.CPU_FEATURES).split(","))
FEATURES |= {"+avx2"} if _CONFIG.CPU_NAME == "haswell" else set()
"""Of the processor that numba compiles for."""
_WIDTH = 16 if "+avx512bw" in FEATURES else 8 if "+avx2" in FEATURES else 4
"""The integers in one register: of AVX-512, of AVX2, or of any other processor."""
LANES = 2 * _WIDTH
PACKED = 1 if _WIDTH == 4 else 4 if ("+avx512vnni" if _WIDTH == 16 else "+avxvnni") in FEATURES else 2
"""How many factors `multiply_add` takes in each 32-bit word: four bytes with VNNI, and two 16-bit integers without."""
SIGNED, UNSIGNED = np.dtype(f"i{4 // PACKED}"), np.dtype(f"u{4 // PACKED}")
"""The types of its two kinds of factor. Both must hold values that fit a byte."""

Lanes: TypeAlias = Any
_INT = ir.IntType(32)
_ALL, _REGISTER = ir.VectorType(_INT, LANES), ir.VectorType(_INT, _WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), LANES)


class _LanesType(types.Type):
    """Lanes, to numba."""


_LANES = _LanesType(f"Lanes{LANES}")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _ALL))


def _compiled_as(emit: Callable[..., Any], *kinds: Any, result: Any = _LANES) -> Callable[[F], F]:
    """In kernels, replace calls with arguments of these kinds by the instructions of `emit(builder, *arguments)`.

    `emit` gets an array as the pointer to its data, and an integer in 64 bits.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def plain(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return value if kind == _LANES else context.cast(builder, value, kind, types.int64)

        value = emit(builder, *map(plain, signature.args, arguments))
        return context.get_dummy_value() if result == types.none else value

    def register(definition: F) -> F:
        class Typing(AbstractTemplate):
            key = definition

            def generic(self, given: Any, _: Any) -> Any:
                return result(*given) if len(given) == len(kinds) and all(map(isinstance, given, kinds)) else None

        infer_global(definition, types.Function(Typing))
        lower_builtin(definition, *kinds)(lower)
        return definition

    return register


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Emit a call of one of LLVM's intrinsic functions."""
    kind = ir.FunctionType(result, [one.type for one in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _shuffle(builder: Any, first: Any, second: Any, places: range | list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(places))(list(places)))


def _by_register(builder: Any, operation: Callable[..., Any], *lanes: Any) -> Any:
    halves = (range(_WIDTH), range(_WIDTH, LANES))
    first, second = (operation(*(_shuffle(builder, one, one, half) for one in lanes)) for half in halves)
    return _shuffle(builder, first, second, range(LANES))


def _address(builder: Any, data: Any, at: Any, kind: Any = _ALL) -> Any:
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_ALL(None), builder.trunc(value, _INT), _INT(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _interleaved(builder: Any, first: Any, second: Any) -> Any:
    order = [at // 2 + at % 2 * LANES for at in range(2 * LANES)]
    return cgutils.pack_array(builder, [_shuffle(builder, first, second, order[at : at + LANES]) for at in (0, LANES)])


def _multiply_add(builder: Any, sums: Any, words: Any, word: Any) -> Any:
    def of_register(own: Any, unsigned: Any, signed: Any) -> Any:
        if PACKED == 4:
            return call(builder, f"x86.avx512.vpdpbusd.{32 * _WIDTH}", _REGISTER, own, unsigned, signed)
        if PACKED == 1:
            return builder.add(own, builder.mul(unsigned, signed))
        name = "x86.avx512.pmaddw.d.512" if _WIDTH == 16 else "x86.avx2.pmadd.wd"
        pairs = (builder.bitcast(one, ir.VectorType(ir.IntType(16), 2 * _WIDTH)) for one in (unsigned, signed))
        return builder.add(own, call(builder, name, _REGISTER, *pairs))

    return _by_register(builder, of_register, sums, words, _spread(builder, word))


def _look_up(size: int) -> Callable[..., Any]:
    """For a table of this size. x86 permutes a register's worth of it at a time, and others read lane by lane."""

    def emit(builder: Any, data: Any, at: Any, places: Any) -> Any:
        table = builder.gep(data, [at])

        def permuted(first: int, own: Any) -> Any:
            count = min(size - first, _WIDTH)
            part = builder.load(_address(builder, table, _INT(first), ir.VectorType(_INT, count)), align=4)
            name = "x86.avx512.permvar.si.512" if _WIDTH == 16 else "x86.avx2.permd"
            return call(builder, name, _REGISTER, _shuffle(builder, part, part, range(_WIDTH)), own)

        def of_register(own: Any) -> Any:
            def or_later(found: Any, first: int) -> Any:
                later = builder.icmp_signed(">=", own, _REGISTER([first] * _WIDTH))
                return builder.select(later, permuted(first, own), found)

            return reduce(or_later, range(_WIDTH, size, _WIDTH), permuted(0, own))

        def with_lane(found: Any, lane: Any) -> Any:
            value = builder.load(builder.gep(table, [builder.extract_element(places, lane)]))
            return builder.insert_element(found, value, lane)

        if _WIDTH > 4:
            return _by_register(builder, of_register, places)
        return reduce(with_lane, map(_INT, range(LANES)), _ALL(None))

    return emit


def _prefetch(builder: Any, data: Any, at: Any) -> None:
    call(builder, "prefetch.p0", ir.VoidType(), _address(builder, data, at, ir.IntType(8)), *map(_INT, (0, 2, 1)))


_PLACE = (types.Array, types.Integer)
"""A contiguous array, and an index into it as if it were flat."""
_compiled_as(ir.IRBuilder.add, _LanesType, _LanesType)(operator.add)
_compiled_as(ir.IRBuilder.sub, _LanesType, _LanesType)(operator.sub)
_compiled_as(ir.IRBuilder.mul, _LanesType, _LanesType)(operator.mul)


@_compiled_as(lambda builder, data, at: builder.load(_address(builder, data, at), align=4), *_PLACE)
def load(array: Ints, at: int) -> Lanes:
    """From an int32 array."""
    return array[at : at + LANES].copy()


@_compiled_as(
    lambda builder, data, at: builder.sext(builder.load(_address(builder, data, at, _BYTES), align=1), _ALL), *_PLACE
)
def load_bytes(array: Int8s, at: int) -> Lanes:
    """From an int8 array."""
    return array[at : at + LANES].astype(np.int32)


@_compiled_as(
    lambda builder, data, at, lanes: builder.store(lanes, _address(builder, data, at), align=4),
    *_PLACE,
    _LanesType,
    result=types.none,
)
def store(array: Ints, at: int, lanes: Lanes) -> None:
    """Into an int32 array."""
    array[at : at + LANES] = lanes


@_compiled_as(_spread, types.Integer)
def spread(value: int) -> Lanes:
    """The same value in every lane."""
    return np.full(LANES, value, np.int32)


@_compiled_as(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b), _LanesType, _LanesType)
def larger(first: Lanes, second: Lanes) -> Lanes:
    """In each lane."""
    return np.maximum(first, second)


@_compiled_as(_interleaved, _LanesType, _LanesType, result=types.UniTuple(_LANES, 2))
def interleaved(first: Lanes, second: Lanes) -> tuple[Lanes, Lanes]:
    """The two halves of first[0], second[0], first[1], second[1] and so on."""
    both = np.column_stack([first, second]).ravel()
    return both[:LANES], both[LANES:]


@_compiled_as(_multiply_add, _LanesType, _LanesType, types.Integer)
def multiply_add(sums: Lanes, words: Lanes, word: int) -> Lanes:
    """Add to each lane the scalar product of the UNSIGNED factors in its own word with the SIGNED ones in `word`."""
    return sums + words.view(UNSIGNED).reshape(LANES, PACKED).astype(np.int32) @ np.array([word], np.int32).view(SIGNED)


@_compiled_as(_look_up(8), *_PLACE, _LanesType)
def look_up_8(table: Ints, at: int, places: Lanes) -> Lanes:
    """Each lane's entry among the 8 that start at `at` in an int32 array."""
    return table[at : at + 8][places]


@_compiled_as(_look_up(24), *_PLACE, _LanesType)
def look_up_24(table: Ints, at: int, places: Lanes) -> Lanes:
    """The same among 24."""
    return table[at : at + 24][places]


@_compiled_as(_prefetch, *_PLACE, result=types.none)
def prefetch(array: Array, at: int) -> None:
    """Ask for this place to be brought into the cache. It may lie outside the array."""
