"""Which functions a product's kernels apply themselves."""

from clmath._kernels.elementwise.functions.cost import instructions
from clmath._kernels.gemm.arguments import batch_rank_for, product_struct
from clmath._kernels.gemm.post import Post, strides_struct
from clmath._kernels.profile import HOPPER, DeviceProfile
from clmath._problem.gemm import GemmProblem

_ARGUMENT_BYTES = 1024  # that OpenCL promises a kernel
_VIEW_BYTES = 16  # a pointer and an offset
_SMALL_ARGUMENT_BYTES = 192  # the most that a plain product's kernel has beside its structs
# The epilogue repeats the function's code for each result of a run, and tensor cores idle while it runs.
_MAX_INSTRUCTIONS = 256
# A second launch that adds up slices has one more batch axis, and one that adds up its slices has two.
_AXES_OF_SLICES = 2


def can_fuse(problem: GemmProblem, profile: DeviceProfile) -> bool:
    """The plain OpenCL kernels convert every operand, which is all that a problem without `post` asks."""
    if problem.post is None:
        return True
    # A CPU's epilogue would take one element at a time, and the separate kernel takes whole vectors.
    if profile.is_cpu or instructions(problem.post.expression) > _MAX_INSTRUCTIONS:
        return False
    post, axes = Post(problem.post.expression), len(problem.batch)
    products = 2 if profile.nvidia_capability == HOPPER else 1  # wgmma is also told of the packed factors
    most = max(_argument_bytes(post, axes, products), _argument_bytes(post, axes + _AXES_OF_SLICES, 1))
    return most <= _ARGUMENT_BYTES


def _argument_bytes(post: Post, batch_axes: int, products: int) -> int:
    rank = batch_rank_for(batch_axes)
    plain = _SMALL_ARGUMENT_BYTES + products * product_struct(rank).dtype.itemsize
    captured = len(post.captured) * (_VIEW_BYTES + strides_struct(rank).dtype.itemsize)
    return plain + captured + sum(2 * number.dtype.itemsize for number in post.numbers)  # with their padding
