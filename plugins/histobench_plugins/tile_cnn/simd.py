"""The innermost loops of the CPU's one pass, in vector instructions.

A convolution only nears the arithmetic limit when its sums stay in registers, which no compiler arranges from plain
loops. So this is written in LLVM's portable vectors, and Numba compiles it for the CPU at hand.
"""

import itertools
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from histobench_plugins.tile_cnn.sliding import KERNELS

# Two rows × two vectors × FILTERS sums must fit in the registers: 32 wide ones with AVX-512, else 16.
LANES, FILTERS = (16, 4) if binding.get_host_cpu_features().get("avx512f") else (8, 2)
VECTOR = ir.VectorType(ir.FloatType(), LANES)
UNITS = ir.VectorType(ir.FloatType(), KERNELS[-2][-1])


@cast(Any, intrinsic)  # callers do not pass the first argument
def pooled_sums(
    _: Any, source: Any, taps: Any, weights: Any, pooled: Any, at: Any, row: Any, to: Any, plane: Any
) -> Any:
    """Convolve 2 × (2 LANES) pixels with FILTERS filters, and write the maxima of their 2 × 2 squares.

    All arrays are contiguous. The pixels begin at `source.flat[at]`, and `row` apart. Tap t reads `taps[t]` further
    on, with `weights[t]` of FILTERS values. Filter f's LANES results go to `pooled.flat[to + f * plane]`.
    """
    signature = types.void(source, taps, weights, pooled, types.intp, types.intp, types.intp, types.intp)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        source, taps, weights, pooled = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], arguments[:4], strict=True)
        )
        at, row, to, plane = arguments[4:]
        whole = at.type

        def vector_at(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), VECTOR.as_pointer())

        def lanes(first: Any, second: Any, chosen: list[int]) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), LANES)(chosen))

        def larger(first: Any, second: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", first, second), first, second)

        corners = [builder.add(builder.add(at, down), whole(x)) for down in (whole(0), row) for x in (0, LANES)]
        sums = [[cgutils.alloca_once_value(builder, VECTOR(None)) for _ in corners] for _ in range(FILTERS)]
        with cgutils.for_range(builder, taps.nitems) as loop:
            tap = builder.load(builder.gep(taps.data, [loop.index]))
            pixels = [builder.load(vector_at(source, builder.add(corner, tap)), align=4) for corner in corners]
            for index, corner in itertools.product(range(FILTERS), range(len(corners))):
                place = builder.add(builder.mul(loop.index, whole(FILTERS)), whole(index))
                weight = builder.insert_element(
                    VECTOR(None), builder.load(builder.gep(weights.data, [place])), whole(0)
                )
                product = builder.fmul(pixels[corner], lanes(weight, weight, [0] * LANES), flags=["contract"])
                total = sums[index][corner]
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for index in range(FILTERS):
            top_left, top_right, bottom_left, bottom_right = map(builder.load, sums[index])
            left, right = larger(top_left, bottom_left), larger(top_right, bottom_right)
            even, odd = (lanes(left, right, list(range(first, 2 * LANES, 2))) for first in (0, 1))
            builder.store(
                larger(even, odd), vector_at(pooled, builder.add(to, builder.mul(plane, whole(index)))), align=4
            )

    return signature, generate


@cast(Any, intrinsic)
def dense_sums(_: Any, source: Any, taps: Any, weights: Any, sums: Any, at: Any) -> Any:
    """Add to the dense layer's `sums` each input times its row of `weights`. Input t is `source.flat[at + taps[t]]`."""
    signature = types.void(source, taps, weights, sums, types.intp)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        source, taps, weights, sums = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:4], arguments[:4], strict=True)
        )
        count, at = context.make_array(signature.args[1])(context, builder, arguments[1]).nitems, arguments[4]
        rows, sums = (builder.bitcast(each, UNITS.as_pointer()) for each in (weights, sums))
        total = cgutils.alloca_once_value(builder, builder.load(sums, align=4))
        first_lane = ir.VectorType(ir.IntType(32), UNITS.count)(None)
        with cgutils.for_range(builder, count) as loop:
            value = builder.load(builder.gep(source, [builder.add(at, builder.load(builder.gep(taps, [loop.index])))]))
            value = builder.insert_element(UNITS(None), value, at.type(0))
            row = builder.load(builder.gep(rows, [loop.index]), align=4)
            product = builder.fmul(row, builder.shuffle_vector(value, value, first_lane), flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        builder.store(builder.load(total), sums, align=4)

    return signature, generate
