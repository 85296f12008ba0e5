"""The contractions that programs use."""

# The subscripts, the type, and each letter's length on a GPU and on a CPU.
_TABLE = """
ij,jk->ik              float32    2000x1500x1800       600x500x400       a plain product
bij,bkj->bik           float32    64x300x200x400       16x100x120x140    a stack, transposed
bqhd,bkhd->bhqk        float16    8x1024x12x64x1024    2x128x4x64x128    attention's scores
bhqk,bkhd->bqhd        float32    8x12x512x512x64      2x4x256x256x64    and its values
bchw,oc->bohw          float32    32x192x56x56x256     4x64x56x56x96     a 1 x 1 convolution
bcp,bdp->cd            float32    32x96x3136x128       8x48x784x64       its gradient
ijk,jr->irk            float64    256x256x256x32       96x96x96x16       a tensor times a matrix
ijk,jr,kr->ir          float32    300x400x500x32       100x120x140x16    a step of a CP decomposition
abcd,ebfd->aecf        float64    48x48x48x48x48x48    20x20x20x20x20x20 two tensors of a network
asb,ac,csd->bd         complex128 512x4x512x512x512    128x4x128x128x128 matrix product states
abcde,xc->abxde        complex64  64x64x2x64x64x2      32x32x2x32x32x2   a gate on a quantum state
ij,jk,kl,l->i          float32    4000x4000x4000x4000  900x900x900x900   a chain
bi,ij,bj->b            float32    100000x256x256       10000x96x96       quadratic forms
nij,nj->ni             float32    4000000x3x3          200000x3x3        rotations of points
ijn,jkn->ikn           float32    3x3x2000000x3        3x3x100000x3      a field of small matrices
cxy,cxy->xy            complex64  32x640x640           16x256x256        a sum over coils
ij,ij->i               float32    100000x300           10000x300         the products of rows
ij,ij->j               float32    100000x300           10000x300         and of columns
i,j->ij                float32    6000x7000            1500x2000         an outer product
ijk->j                 float32    300x400x500          100x150x200       a marginal sum
ij->                   float64    6000x5000            1500x1000         a total
ij,ji->                float32    6000x5000            1500x1000         the trace of a product
bii->b                 float32    20000x48             2000x48           traces
ij,jk->ik              float32    20x30x40             20x30x40          a small call
"""


def contractions(gpu: bool) -> list[str]:
    cases = []
    for subscripts, dtype, on_gpu, on_cpu, *_ in map(str.split, _TABLE.strip().splitlines()):
        operands, result = subscripts.split("->")
        cases.append(f"call-einsum:{dtype}:{on_gpu if gpu else on_cpu}:of={operands}:to={result}")
    return cases
