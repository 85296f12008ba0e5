/* The functions that clBLAS and clAmdBlas share, up to the prefix. */
#include "blas_types.h"
#include "families.h"

#define FUNCTION(name, ...) BLAS(Status) BLAS(name)(__VA_ARGS__);
#define WAIT_LIST cl_uint wait_count, const cl_event *wait_list
#define ROUTINE(name, ...) \
    FUNCTION(name, __VA_ARGS__, cl_uint queue_count, cl_command_queue *queues, WAIT_LIST, cl_event *events)
#define VECTOR(x) BUFFER(x), int x##_step
#define ORDER BLAS(Order) order
#define TRANSPOSE(a) BLAS(Transpose) a##_transpose
#define UPLO BLAS(Uplo) triangle
#define DIAG BLAS(Diag) diagonal
#define SIDE BLAS(Side) side
#define TRIANGULAR ORDER, UPLO, TRANSPOSE(a), DIAG, size_t n

FUNCTION(GetVersion, cl_uint *major, cl_uint *minor, cl_uint *patch)
FUNCTION(Setup, void)
void BLAS(Teardown)(void);

/* Level 1 */
#define COPY(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y))
#define SCAL(name, T) ROUTINE(name, size_t n, T alpha, VECTOR(x))
#define AXPY(name, T) ROUTINE(name, size_t n, T alpha, VECTOR(x), VECTOR(y))
#define DOT(name, T) ROUTINE(name, size_t n, BUFFER(result), VECTOR(x), VECTOR(y), cl_mem scratch)
#define REDUCE(name, T) ROUTINE(name, size_t n, BUFFER(result), VECTOR(x), cl_mem scratch)
#define ROTG(name, T) ROUTINE(name, BUFFER(a), BUFFER(b), BUFFER(c), BUFFER(s))
#define ROTMG(name, T) ROUTINE(name, BUFFER(d1), BUFFER(d2), BUFFER(x1), BUFFER(y1), BUFFER(rotation))
#define ROT(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y), T c, T s)
#define ROTM(name, T) ROUTINE(name, size_t n, VECTOR(x), VECTOR(y), BUFFER(rotation))

FOUR(COPY, swap) FOUR(COPY, copy)
FOUR(SCAL, scal) SCAL(Csscal, float) SCAL(Zdscal, double)
FOUR(AXPY, axpy)
REALS(DOT, dot) COMPLEXES(DOT, dotu) COMPLEXES(DOT, dotc)
REALS(REDUCE, nrm2) REDUCE(Scnrm2, float) REDUCE(Dznrm2, double)
REALS(REDUCE, asum) REDUCE(Scasum, float) REDUCE(Dzasum, double)
REDUCE(iSamax, float) REDUCE(iDamax, double) REDUCE(iCamax, cl_float2) REDUCE(iZamax, cl_double2)
FOUR(ROTG, rotg)
REALS(ROTMG, rotmg)
REALS(ROT, rot) ROT(Csrot, float) ROT(Zdrot, double)
REALS(ROTM, rotm)

/* Level 2 */
#define GBMV(name, T) \
    ROUTINE(name, ORDER, TRANSPOSE(a), size_t m, size_t n, size_t below, size_t above, \
            T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define HEMV(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define SBMV(name, T) \
    ROUTINE(name, ORDER, UPLO, size_t n, size_t k, T alpha, MATRIX(a), VECTOR(x), T beta, VECTOR(y))
#define SPMV(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, BUFFER(a), VECTOR(x), T beta, VECTOR(y))
#define TRMV(name, T) ROUTINE(name, TRIANGULAR, MATRIX(a), VECTOR(x), cl_mem scratch)
#define TRSV(name, T) ROUTINE(name, TRIANGULAR, MATRIX(a), VECTOR(x))
#define TBMV(name, T) ROUTINE(name, TRIANGULAR, size_t k, MATRIX(a), VECTOR(x), cl_mem scratch)
#define TBSV(name, T) ROUTINE(name, TRIANGULAR, size_t k, MATRIX(a), VECTOR(x))
#define TPMV(name, T) ROUTINE(name, TRIANGULAR, BUFFER(a), VECTOR(x), cl_mem scratch)
#define TPSV(name, T) ROUTINE(name, TRIANGULAR, BUFFER(a), VECTOR(x))
#define GER(name, T) ROUTINE(name, ORDER, size_t m, size_t n, T alpha, VECTOR(x), VECTOR(y), MATRIX(a))
#define SYR(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, VECTOR(x), MATRIX(a))
#define SPR(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, VECTOR(x), BUFFER(a))
#define SYR2(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, VECTOR(x), VECTOR(y), MATRIX(a))
#define SPR2(name, T) ROUTINE(name, ORDER, UPLO, size_t n, T alpha, VECTOR(x), VECTOR(y), BUFFER(a))

FOUR(GBMV, gbmv)
COMPLEXES(HEMV, hemv)
REALS(SBMV, sbmv) COMPLEXES(SBMV, hbmv)
REALS(SPMV, spmv) COMPLEXES(SPMV, hpmv)
FOUR(TRMV, trmv) FOUR(TRSV, trsv)
FOUR(TBMV, tbmv) FOUR(TBSV, tbsv)
FOUR(TPMV, tpmv) FOUR(TPSV, tpsv)
REALS(GER, ger) COMPLEXES(GER, geru) COMPLEXES(GER, gerc)
REALS(SYR, syr) COMPLEXES_WITH_REAL_SCALARS(SYR, her)
REALS(SPR, spr) COMPLEXES_WITH_REAL_SCALARS(SPR, hpr)
REALS(SYR2, syr2) COMPLEXES(SYR2, her2)
REALS(SPR2, spr2) COMPLEXES(SPR2, hpr2)

/* Level 3 */
#define SYMM(name, T) \
    ROUTINE(name, ORDER, SIDE, UPLO, size_t m, size_t n, T alpha, MATRIX(a), MATRIX(b), T beta, MATRIX(c))
#define HERK(name, T) \
    ROUTINE(name, ORDER, UPLO, TRANSPOSE(a), size_t n, size_t k, T alpha, MATRIX(a), T beta, MATRIX(c))
#define HER2K(name, T, Real) \
    ROUTINE(name, ORDER, UPLO, TRANSPOSE(ab), size_t n, size_t k, \
            T alpha, MATRIX(a), MATRIX(b), Real beta, MATRIX(c))

FOUR(SYMM, symm) COMPLEXES(SYMM, hemm)
COMPLEXES_WITH_REAL_SCALARS(HERK, herk)
HER2K(Cher2k, cl_float2, float) HER2K(Zher2k, cl_double2, double)
