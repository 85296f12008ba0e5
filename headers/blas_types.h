/* The types of clBLAS and clAmdBlas. The including header defines BLAS(name), which adds its prefix. */
#include <CL/cl.h>

typedef enum { BLAS(RowMajor) = 0, BLAS(ColumnMajor) = 1 } BLAS(Order);
typedef enum { BLAS(NoTrans) = 0, BLAS(Trans) = 1, BLAS(ConjTrans) = 2 } BLAS(Transpose);
typedef enum { BLAS(Upper) = 0, BLAS(Lower) = 1 } BLAS(Uplo);
typedef enum { BLAS(Unit) = 0, BLAS(NonUnit) = 1 } BLAS(Diag);
typedef enum { BLAS(Left) = 0, BLAS(Right) = 1 } BLAS(Side);
typedef enum {
    BLAS(Success) = 0,
    BLAS(InvalidValue) = -30,
    BLAS(InvalidCommandQueue) = -36,
    BLAS(InvalidContext) = -34,
    BLAS(InvalidMemObject) = -38,
    BLAS(InvalidDevice) = -33,
    BLAS(InvalidEventWaitList) = -57,
    BLAS(OutOfResources) = -5,
    BLAS(OutOfHostMemory) = -6,
    BLAS(InvalidOperation) = -59,
    BLAS(CompilerNotAvailable) = -3,
    BLAS(BuildProgramFailure) = -11,
    BLAS(NotImplemented) = -1024,
    BLAS(NotInitialized) = -1023,
    BLAS(InvalidMatA) = -1022,
    BLAS(InvalidMatB) = -1021,
    BLAS(InvalidMatC) = -1020,
    BLAS(InvalidVecX) = -1019,
    BLAS(InvalidVecY) = -1018,
    BLAS(InvalidDim) = -1017,
    BLAS(InvalidLeadDimA) = -1016,
    BLAS(InvalidLeadDimB) = -1015,
    BLAS(InvalidLeadDimC) = -1014,
    BLAS(InvalidIncX) = -1013,
    BLAS(InvalidIncY) = -1012,
    BLAS(InsufficientMemMatA) = -1011,
    BLAS(InsufficientMemMatB) = -1010,
    BLAS(InsufficientMemMatC) = -1009,
    BLAS(InsufficientMemVecX) = -1008,
    BLAS(InsufficientMemVecY) = -1007
} BLAS(Status);
