/* The routines that gained matrix offsets during clAmdBlas's life. The including header defines
   VERSIONED(name, ...), which declares one, OPERAND(a), the parameters of a matrix, and DGEMM_SCALAR.
   clAmdBlas.h includes this twice. */
#define GEMV(name, T) \
    VERSIONED(name, ORDER, TRANSPOSE(a), size_t m, size_t n, \
              T alpha, OPERAND(a), VECTOR(x), T beta, VECTOR(y))
#define SYMV(name, T) \
    VERSIONED(name, ORDER, UPLO, size_t n, T alpha, OPERAND(a), VECTOR(x), T beta, VECTOR(y))
#define GEMM(name, T) \
    VERSIONED(name, ORDER, TRANSPOSE(a), TRANSPOSE(b), size_t m, size_t n, size_t k, \
              T alpha, OPERAND(a), OPERAND(b), T beta, OPERAND(c))
#define TRMM(name, T) \
    VERSIONED(name, ORDER, SIDE, UPLO, TRANSPOSE(a), DIAG, size_t m, size_t n, \
              T alpha, OPERAND(a), OPERAND(b))
#define SYRK(name, T) \
    VERSIONED(name, ORDER, UPLO, TRANSPOSE(a), size_t n, size_t k, T alpha, OPERAND(a), T beta, OPERAND(c))
#define SYR2K(name, T) \
    VERSIONED(name, ORDER, UPLO, TRANSPOSE(ab), size_t n, size_t k, \
              T alpha, OPERAND(a), OPERAND(b), T beta, OPERAND(c))

FOUR(GEMV, gemv)
REALS(SYMV, symv)
GEMM(Sgemm, float) GEMM(Dgemm, DGEMM_SCALAR) COMPLEXES(GEMM, gemm)
FOUR(TRMM, trmm) FOUR(TRMM, trsm)
FOUR(SYRK, syrk)
FOUR(SYR2K, syr2k)

#undef VERSIONED
#undef OPERAND
#undef DGEMM_SCALAR
