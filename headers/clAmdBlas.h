/* clAmdBlas, the closed predecessor of clBLAS. */
#define BLAS(name) clAmdBlas##name
#include "blas_common.h"

/* The names that end in Ex have the signatures that clBLAS kept. */
#define VERSIONED(name, ...) ROUTINE(name##Ex, __VA_ARGS__)
#define OPERAND(a) MATRIX(a)
#define DGEMM_SCALAR double
#include "blas_offset_routines.h"

/* The plain names take no matrix offsets. The clAmdBlas.h that comes with clBLAS gives clAmdBlasDgemm
   single-precision scalars, which is probably a slip, so clmath calls clAmdBlasDgemmEx in its place. */
#define VERSIONED(name, ...) ROUTINE(name, __VA_ARGS__)
#define OPERAND(a) cl_mem a, size_t a##_leading
#define DGEMM_SCALAR float
#include "blas_offset_routines.h"

cl_ulong clAmdBlasAddScratchImage(cl_context context, size_t width, size_t height, clAmdBlasStatus *status);
clAmdBlasStatus clAmdBlasRemoveScratchImage(cl_ulong image);
