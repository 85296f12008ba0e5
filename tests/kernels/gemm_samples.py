"""GEMM plans without a device: profiles that force one path, and a sample of every kernel."""

from dataclasses import replace

import numpy as np

from clmath._kernels.gemm import portable
from clmath._kernels.gemm.cpu import planner as cpu
from clmath._kernels.gemm.method import plan
from clmath._kernels.gemm.nvidia import hopper, mma
from clmath._kernels.profile import why_not_cpu, why_not_hopper
from clmath._kernels.profile.gemm_costs import MmaTile, PortableTile, WgmmaTile
from clmath._kernels.scratch import Scratch
from clmath._problem.functions.function import function_of
from clmath._problem.functions.trace import traced
from clmath._problem.gemm import GemmProblem
from clmath._problem.view import OUT, View

TYPES = ["float16", "float32", "float64", "complex64", "complex128"]
CHOOSERS = {
    "builtin-hopper": hopper.choose,
    "builtin-mma": mma.choose,
    "builtin-cpu": cpu.choose,
    "builtin-portable": portable.choose,
}


def dense(dtype, m, n, k, batch=(), trans="NN"):
    dtype = np.dtype(dtype)

    def matrix(name, rows, columns, op="N"):
        view = View.dense(name, dtype, (*batch, rows, columns) if op == "N" else (*batch, columns, rows))
        return view if op == "N" else view.mT

    return GemmProblem(
        dtype, matrix("a", m, k, trans[0]), matrix("b", k, n, trans[1]), None, matrix(OUT, m, n)
    )


def with_post(problem, function, *captured_types):
    """`function` takes the product, and then a dense array of each of these types."""
    shape, types = problem.out.shape, [np.dtype(each) for each in captured_types]
    trace = traced("post", function, 1 + len(types)).trace
    result_type = function_of(trace, {}, [problem.dtype, *types], shape).dtype
    post = function_of(trace, {}, [np.promote_types(problem.dtype, np.float32), *types], shape)
    captured = tuple(View.dense(f"array {index}", each, shape) for index, each in enumerate(types))
    post = replace(post, captured=captured).returning(result_type)
    return replace(problem, post=post, out=View.dense(OUT, result_type, shape))


def gelu_and_residual(y, residual):
    return 0.5 * y * (1 + np.tanh(0.79788456 * (y + 0.044715 * y**3))) + residual


def planned(backend, problem, profile):
    return plan(CHOOSERS[backend], problem, profile, Scratch())


def backends_for(dtype, profile):
    has_mma = not (mma.why_unavailable(profile) or mma.why_unsupported(dense(dtype, 1, 1, 1), profile))
    present = {
        "builtin-hopper": not why_not_hopper(profile),
        "builtin-mma": has_mma,
        "builtin-cpu": not why_not_cpu(profile),
        "builtin-portable": True,
    }
    return [name for name in CHOOSERS if present[name]]


def tiles_of(backend, dtype, profile):
    """The rows of the profile's tables from which a backend chooses."""
    costs, dtype = profile.gemm, np.dtype(dtype)
    if backend == "builtin-portable":
        return portable.tiles_of(profile, dtype)
    tiles = {"builtin-hopper": costs.mma_tiles + costs.wgmma_tiles, "builtin-mma": costs.mma_tiles}
    return [tile for tile in tiles.get(backend, ()) if tile.dtype == dtype.char]


def offering_only(tile, costs):
    """Costs under which every product that the tile can do takes it."""
    tables = {"portable_tiles": PortableTile, "mma_tiles": MmaTile, "wgmma_tiles": WgmmaTile}
    offered = {name: (tile,) if isinstance(tile, kind) else () for name, kind in tables.items()}
    return replace(costs, **offered, emulation_tiles=(), gemv_max_thin_side=0, gemv_max_small_side=0)


def emulating(costs):
    """Costs under which every product that can be emulated is."""
    tiles = tuple(tile._replace(min_k=1) for tile in costs.emulation_tiles)
    return replace(costs, emulation_tiles=tiles, most_emulated_share=1e9, most_turned_away_share=1e9)


def splitting(costs, slices, *, in_kernel=False):
    """Costs under which a tiled kernel splits k so. Only tensor cores can reduce in the kernel."""
    shunned = "device_launch_clocks" if in_kernel else "reduction_clocks"
    return replace(costs, slice_counts=(slices,), wave_counts=(), **{shunned: 10**12})


def results_written(call):
    """Those of `out`, but for the tiles at the end of the walk that a launch leaves to a tail."""
    source, out = call.source, call.arguments["out"]
    if source.kernel_name != "multiply_tiles" or out.size > out.shape[-2] * out.shape[-1]:
        return out.size
    is_portable = isinstance(source, portable.PortableSource)
    block_m = source.item_m * source.group_m if is_portable else source.block_m
    block_n = source.item_n * source.group_n if is_portable else source.block_n
    (m, n), group = out.shape[-2:], source.raster_group * block_m
    sizes = [
        min(block_m, m - row) * min(block_n, n - column)
        for first in range(0, m, group)
        for column in range(0, n, block_n)
        for row in range(first, min(first + group, m), block_m)
    ]
    return sum(sizes[: call.arguments.get("tiles", call.groups)])


def is_of_tile(source, tile):
    if isinstance(tile, PortableTile):
        template, fields = (
            "gemm/portable.cl.j2",
            ["item_m", "item_n", "group_m", "group_n", "block_k", "stages"],
        )
    elif isinstance(tile, MmaTile):
        template, fields = "gemm/nvidia/mma.cl.j2", ["block_m", "block_n", "block_k", "warp_m", "warp_n"]
    else:
        template, fields = "gemm/nvidia/wgmma.cl.j2", ["block_m", "block_n", "block_k", "packed"]
    return source.template == template and all(getattr(source, x) == getattr(tile, x) for x in fields)


def samples(profile):
    """A call of each kernel family in each type, and of each variant of its code. No source comes twice."""
    found = {}

    def add(label, backend, problem, costs=profile.gemm):
        for call in planned(backend, problem, replace(profile, gemm=costs)):
            family = call.source.template.removeprefix("gemm/").removesuffix(".cl.j2").replace("/", "-")
            role = "adding-slices" if getattr(call.source, "adds_slices", False) else label
            found.setdefault(call.source, (f"{family}-{problem.dtype}-{role}", call))

    def add_tile(label, backend, dtype, tile, size=512, trans="NN"):
        costs = splitting(offering_only(tile, profile.gemm), 1)
        add(label, backend, dense(dtype, size, size, size, trans=trans), costs)

    for dtype in TYPES if profile.has_double else ["float16", "float32", "complex64"]:
        backends = backends_for(dtype, profile)
        add("vector", "builtin-portable", dense(dtype, 1, 8, 1 << 16, trans="NT"))
        add("thin", "builtin-portable", dense(dtype, 3, 65, 65))
        add("thin-aligned", "builtin-portable", dense(dtype, 4, 64, 64, trans="NT"))
        add("vector-across", "builtin-portable", dense(dtype, 1, 512, 4096))
        add("short", "builtin-portable", dense(dtype, 2048, 2048, 8))
        add("short-unaligned", "builtin-portable", dense(dtype, 2047, 2047, 7))
        add_tile("tiles", "builtin-portable", dtype, tiles_of("builtin-portable", dtype, profile)[0])
        if backends[0] == "builtin-cpu":
            add("blocks", "builtin-cpu", dense(dtype, 64, 64, 64))
            add("few-columns", "builtin-cpu", dense(dtype, 4096, 8, 512))
            add("few-rows", "builtin-cpu", dense(dtype, 3, 4096, 512))
            add("small-matrices", "builtin-cpu", dense(dtype, 5, 7, 6, (4096,)))
            add("vector", "builtin-cpu", dense(dtype, 1, 64, 64))
        elif backends[0] != "builtin-portable":
            tiles = tiles_of(backends[0], dtype, profile)
            # The first tile is the largest. The third fits any chip's local memory, and takes odd lines.
            largest = tiles[0] if backends[0] == "builtin-hopper" else tiles[2]
            add_tile("aligned", backends[0], dtype, largest)
            add_tile("unaligned-transposed", backends[0], dtype, tiles[2], 511, "TT")
            for tile in (tile for tile in tiles if isinstance(tile, WgmmaTile)):
                label = f"{tile.block_m}x{tile.block_n}-{'packed' if tile.packed else 'in-place'}"
                add_tile(label, backends[0], dtype, tile)

    for backend, dtypes in ("builtin-hopper", ["float32", "complex64"]), ("builtin-mma", ["float64"]):
        for dtype in dtypes if backend == backends_for("float16", profile)[0] else []:
            add("emulated", backend, dense(dtype, 512, 512, 512), emulating(profile.gemm))

    def add_types(dtype, a_type, b_type, out_type):
        for label, m in ("tiles", 512), ("vector", 1):
            problem = dense(dtype, m, 512, 512)
            views = {"a": dense(a_type, m, 1, 512).a, "b": dense(b_type, 1, 512, 512).b}
            problem = replace(problem, **views, out=dense(out_type, m, 512, 1).out)
            costs = offering_only(tiles_of("builtin-portable", dtype, profile)[0], profile.gemm)
            costs = splitting(costs, 1) if m > 1 else profile.gemm
            add(f"{label}-of-{a_type}-and-{b_type}", "builtin-portable", problem, costs)

    def add_conversion(a_type, b_type):
        problem = dense(np.result_type(a_type, b_type), 65536, 48, 208)
        views = {"a": dense(a_type, 65536, 48, 208).a, "b": dense(b_type, 65536, 48, 208).b}
        add(f"of-{a_type}-and-{b_type}", "builtin-hopper", replace(problem, **views))

    if not why_not_hopper(profile):
        add_conversion("int8", "float16")
        in_place = tiles_of("builtin-hopper", "float16", profile)[-3]
        add_tile("in-place-transposed", "builtin-hopper", "float16", in_place, trans="TT")
        with_c = replace(dense("float16", 256, 512, 512), c=View.dense("c", np.dtype("f2"), (256, 512)))
        add("without-maps", "builtin-hopper", with_c, splitting(offering_only(in_place, profile.gemm), 1))
        add_conversion("float16", "complex64")
    add_types("int8", "int8", "int8", "int8")
    add_types("int64", "int64", "int32", "int64")
    add_types("float32", "float32", "int8", "float16")

    def add_function(backend, dtype, place, function, *captured_types, label="function"):
        costs = splitting(offering_only(tiles_of(backend, dtype, profile)[place], profile.gemm), 1)
        bias = View.dense("c", np.dtype(dtype), (512,)).broadcast_to((512, 512))
        problem = replace(dense(dtype, 512, 512, 512), c=bias)
        add(label, backend, with_post(problem, function, *captured_types), costs)

    if not profile.is_cpu:
        add("function", "builtin-portable", with_post(dense("complex64", 3, 65, 65), lambda z: abs(z) > 1))
        add_function("builtin-portable", "float32", 0, gelu_and_residual, "float32")
        if "builtin-mma" in backends_for("float16", profile):
            add_function("builtin-mma", "float16", 2, gelu_and_residual, "float16")
        if not why_not_hopper(profile):
            add_function("builtin-hopper", "float16", -1, lambda y: np.maximum(y, 0))
            add_function(
                "builtin-hopper", "float16", -3, lambda y: gelu_and_residual(y, 0), label="long-function"
            )
            add_function("builtin-hopper", "complex64", -2, lambda z, mask: z.real * mask, "bool")
    return dict(found.values())
