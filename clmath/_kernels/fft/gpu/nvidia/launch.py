"""The launches of a run of fused passes or a single one, streamed if it is large."""

from collections.abc import Sequence
from dataclasses import replace

from clmath._kernels.call import KernelCall
from clmath._kernels.fft.gpu.nvidia import fusion, streaming
from clmath._kernels.fft.gpu.planner import kernel_call, single_calls, tiled_pass
from clmath._kernels.fft.gpu.sizes import saves_a_stage, saving_stages
from clmath._kernels.fft.passes import Pass
from clmath._kernels.profile import DeviceProfile


def launches(run: Sequence[Pass], profile: DeviceProfile) -> list[KernelCall]:
    is_fused, is_streamed = len(run) > 1, streaming.is_streamed(run[0], profile)
    # Bluestein's two transforms wait for their stages, and not for memory.
    if any(each.is_bluestein and saves_a_stage(each, profile) for each in run):
        profile = saving_stages(run[0].dtype, profile)
    if is_streamed and is_fused:
        profile = fusion.with_saving_radices(run, profile)
    elif is_streamed:
        run = [streaming.with_bulk_copies(run[0], profile)]
    lines = fusion.tile_lines(run, profile)
    tiled = [tiled_pass(each, count, profile) for each, count in zip(run, lines, strict=True)]
    if is_streamed:
        tiled = [streaming.with_array_prefetch(*pair, profile) for pair in zip(run, tiled, strict=True)]
        prefetch = streaming.prefetch(run[0], tiled[0].lines, is_fused, profile)
        tiled[0] = replace(tiled[0], prefetch=prefetch, bulk=streaming.bulk_buffers(run[0], tiled[0]))
    if is_fused:
        return [kernel_call(run, tiled, fusion.schedule(run, lines, profile), profile)]
    return single_calls(run[0], tiled[0], profile)
