/* The C interface of CLBlast 1.5 to 1.7. */
#include "clblast_types.h"
#include "families.h"

#define REALS_AND_HALF(F, name) REALS(F, name) F(H##name, cl_half)
#define FIVE(F, name) REALS_AND_HALF(F, name) COMPLEXES(F, name)
#define NORMS(F, name) REALS_AND_HALF(F, name) F(Sc##name, float) F(Dz##name, double)
#define INDICES(F, name) \
    F(iS##name, float) F(iD##name, double) F(iH##name, cl_half) F(iC##name, cl_float2) F(iZ##name, cl_double2)

#define FUNCTION(name, ...) CLBlastStatusCode CLBlast##name(__VA_ARGS__);
#define QUEUE cl_command_queue *queue, cl_event *event
#define ROUTINE(name, ...) FUNCTION(name, __VA_ARGS__, QUEUE)
#define VECTOR(x) BUFFER(x), size_t x##_step
#define LAYOUT CLBlastLayout layout
#define TRANSPOSE(a) CLBlastTranspose a##_transpose
#define UPLO CLBlastTriangle triangle
#define DIAG CLBlastDiagonal diagonal
#define SIDE CLBlastSide side
#define TRIANGULAR LAYOUT, UPLO, TRANSPOSE(a), DIAG, size_t n
#define PRODUCT LAYOUT, TRANSPOSE(a), TRANSPOSE(b), size_t m, size_t n, size_t k

FUNCTION(ClearCache, void)
FUNCTION(FillCache, cl_device_id device)
FUNCTION(OverrideParameters, cl_device_id device, const char *kernel, CLBlastPrecision precision,
         size_t count, const char **names, const size_t *values)

/* Level 1 */
#define COPY(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y))
#define SCAL(name, T) ROUTINE(name, size_t n, T alpha, VECTOR(x))
#define AXPY(name, T) ROUTINE(name, size_t n, T alpha, VECTOR(x), VECTOR(y))
#define DOT(name, T) ROUTINE(name, size_t n, BUFFER(result), VECTOR(x), VECTOR(y))
#define REDUCE(name, T) ROUTINE(name, size_t n, BUFFER(result), VECTOR(x))
#define ROTG(name, T) ROUTINE(name, BUFFER(a), BUFFER(b), BUFFER(c), BUFFER(s))
#define ROTMG(name, T) ROUTINE(name, BUFFER(d1), BUFFER(d2), BUFFER(x1), BUFFER(y1), BUFFER(rotation))
#define ROT(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y), T c, T s)
#define ROTM(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y), BUFFER(rotation))

FIVE(COPY, swap) FIVE(COPY, copy)
FIVE(SCAL, scal)
FIVE(AXPY, axpy)
REALS_AND_HALF(DOT, dot) COMPLEXES(DOT, dotu) COMPLEXES(DOT, dotc)
NORMS(REDUCE, nrm2) NORMS(REDUCE, asum) NORMS(REDUCE, sum)
INDICES(REDUCE, amax) INDICES(REDUCE, amin) INDICES(REDUCE, max) INDICES(REDUCE, min)
REALS(ROTG, rotg) REALS(ROTMG, rotmg) REALS(ROT, rot) REALS(ROTM, rotm)

/* Level 2 */
#define GEMV(name, T) \
    ROUTINE(name, LAYOUT, TRANSPOSE(a), size_t m, size_t n, T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define GBMV(name, T) \
    ROUTINE(name, LAYOUT, TRANSPOSE(a), size_t m, size_t n, size_t below, size_t above, \
            T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define SYMV(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define SBMV(name, T) \
    ROUTINE(name, LAYOUT, UPLO, size_t n, size_t k, T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define SPMV(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, BUFFER(a), VECTOR(x), T beta, VECTOR(y))
#define TRMV(name, T) ROUTINE(name, TRIANGULAR, MATRIX(a), VECTOR(x))
#define TBMV(name, T) ROUTINE(name, TRIANGULAR, size_t k, MATRIX(a), VECTOR(x))
#define TPMV(name, T) ROUTINE(name, TRIANGULAR, BUFFER(a), VECTOR(x))
#define GER(name, T) ROUTINE(name, LAYOUT, size_t m, size_t n, T alpha, VECTOR(x), VECTOR(y), MATRIX(a))
#define SYR(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, VECTOR(x), MATRIX(a))
#define SPR(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, VECTOR(x), BUFFER(a))
#define SYR2(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, VECTOR(x), VECTOR(y), MATRIX(a))
#define SPR2(name, T) ROUTINE(name, LAYOUT, UPLO, size_t n, T alpha, VECTOR(x), VECTOR(y), BUFFER(a))

FIVE(GEMV, gemv) FIVE(GBMV, gbmv)
REALS_AND_HALF(SYMV, symv) COMPLEXES(SYMV, hemv)
REALS_AND_HALF(SBMV, sbmv) COMPLEXES(SBMV, hbmv)
REALS_AND_HALF(SPMV, spmv) COMPLEXES(SPMV, hpmv)
FIVE(TRMV, trmv) FOUR(TRMV, trsv)
FIVE(TBMV, tbmv) FOUR(TBMV, tbsv)
FIVE(TPMV, tpmv) FOUR(TPMV, tpsv)
REALS_AND_HALF(GER, ger) COMPLEXES(GER, geru) COMPLEXES(GER, gerc)
REALS_AND_HALF(SYR, syr) COMPLEXES_WITH_REAL_SCALARS(SYR, her)
REALS_AND_HALF(SPR, spr) COMPLEXES_WITH_REAL_SCALARS(SPR, hpr)
REALS_AND_HALF(SYR2, syr2) COMPLEXES(SYR2, her2)
REALS_AND_HALF(SPR2, spr2) COMPLEXES(SPR2, hpr2)

/* Level 3 */
#define GEMM(name, T) ROUTINE(name, PRODUCT, T alpha, MATRIX(a), MATRIX(b), T beta, MATRIX(c))
#define SYMM(name, T) \
    ROUTINE(name, LAYOUT, SIDE, UPLO, size_t m, size_t n, T alpha, MATRIX(a), MATRIX(b), T beta, MATRIX(c))
#define SYRK(name, T) \
    ROUTINE(name, LAYOUT, UPLO, TRANSPOSE(a), size_t n, size_t k, T alpha, MATRIX(a), T beta, MATRIX(c))
#define RANK_2K(name, Alpha, Beta) \
    ROUTINE(name, LAYOUT, UPLO, TRANSPOSE(ab), size_t n, size_t k, \
            Alpha alpha, MATRIX(a), MATRIX(b), Beta beta, MATRIX(c))
#define SYR2K(name, T) RANK_2K(name, T, T)
#define TRMM(name, T) \
    ROUTINE(name, LAYOUT, SIDE, UPLO, TRANSPOSE(a), DIAG, size_t m, size_t n, T alpha, MATRIX(a), MATRIX(b))

FIVE(GEMM, gemm)
FIVE(SYMM, symm) COMPLEXES(SYMM, hemm)
FIVE(SYRK, syrk) COMPLEXES_WITH_REAL_SCALARS(SYRK, herk)
FIVE(SYR2K, syr2k) RANK_2K(Cher2k, cl_float2, float) RANK_2K(Zher2k, cl_double2, double)
FIVE(TRMM, trmm) FOUR(TRMM, trsm)

/* Beyond BLAS */
#define PAIR(name) size_t name##_rows, size_t name##_columns
#define CONVOLUTION \
    CLBlastKernelMode mode, size_t channels, \
    PAIR(image), PAIR(kernel), PAIR(pad), PAIR(stride), PAIR(dilation)
#define SCATTERED(a) cl_mem a, const size_t *a##_offsets, size_t a##_step
#define STACK(a) MATRIX(a), size_t a##_stride
#define PLACE(a) size_t a##_offset, size_t a##_leading

#define HAD(name, T) ROUTINE(name, size_t n, T alpha, VECTOR(x), VECTOR(y), T beta, VECTOR(z))
#define OMATCOPY(name, T) \
    ROUTINE(name, LAYOUT, TRANSPOSE(a), size_t m, size_t n, T alpha, MATRIX(a), MATRIX(b))
#define IM2COL(name, T) ROUTINE(name, CONVOLUTION, BUFFER(source), BUFFER(target))
#define CONVGEMM(name, T) \
    ROUTINE(name, CONVOLUTION, size_t kernel_count, size_t batch, \
            BUFFER(image), BUFFER(kernel), BUFFER(result))
#define AXPY_BATCHED(name, T) \
    ROUTINE(name, size_t n, const T *alphas, SCATTERED(x), SCATTERED(y), size_t batch)
#define GEMM_BATCHED(name, T) \
    ROUTINE(name, PRODUCT, const T *alphas, SCATTERED(a), SCATTERED(b), \
            const T *betas, SCATTERED(c), size_t batch)
#define GEMM_STRIDED(name, T) \
    ROUTINE(name, PRODUCT, T alpha, STACK(a), STACK(b), T beta, STACK(c), size_t batch)
#define GEMM_WITH_SCRATCH(name, T) \
    FUNCTION(name, PRODUCT, T alpha, MATRIX(a), MATRIX(b), T beta, MATRIX(c), QUEUE, cl_mem scratch)
#define GEMM_SCRATCH_SIZE(name, T) \
    FUNCTION(name, PRODUCT, PLACE(a), PLACE(b), PLACE(c), cl_command_queue *queue, size_t *bytes)

FIVE(HAD, had)
FIVE(OMATCOPY, omatcopy)
FIVE(IM2COL, im2col) FIVE(IM2COL, col2im)
REALS_AND_HALF(CONVGEMM, convgemm)
FIVE(AXPY_BATCHED, axpyBatched)
FIVE(GEMM_BATCHED, gemmBatched)
FIVE(GEMM_STRIDED, gemmStridedBatched)
FIVE(GEMM_WITH_SCRATCH, gemmWithTempBuffer)
FIVE(GEMM_SCRATCH_SIZE, GemmTempBufferSize)
