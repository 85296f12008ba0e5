/* clBLAS 2.12. */
#define BLAS(name) clblas##name
#include "blas_common.h"

#define VERSIONED(name, ...) ROUTINE(name, __VA_ARGS__)
#define OPERAND(a) MATRIX(a)
#define DGEMM_SCALAR double
#include "blas_offset_routines.h"

/* Moving data. Most of these have a blocking form and one that returns an event. */
#define BLOCKING(name, ...) FUNCTION(name, __VA_ARGS__, cl_command_queue queue, WAIT_LIST)
#define ASYNC(name, ...) \
    FUNCTION(name##Async, __VA_ARGS__, cl_command_queue queue, WAIT_LIST, cl_event *event)
#define BOTH(name, ...) BLOCKING(name, __VA_ARGS__) ASYNC(name, __VA_ARGS__)
#define SOURCE const void *source, size_t source_offset
#define TARGET void *target, size_t target_offset
#define SHAPE(a) size_t a##_leading, size_t a##_rows, size_t a##_columns
#define WINDOW(a) SHAPE(a), size_t a##_x, size_t a##_y
#define EXTENT size_t width, size_t height

#define MOVE(verb, FROM, TO) \
    BOTH(verb##Vector, size_t count, size_t item_bytes, FROM, TO) \
    BOTH(verb##Matrix, ORDER, EXTENT, size_t item_bytes, \
         FROM, size_t source_leading, TO, size_t target_leading) \
    BOTH(verb##SubMatrix, ORDER, size_t item_bytes, FROM, WINDOW(source), TO, WINDOW(target), EXTENT)

MOVE(Write, SOURCE, BUFFER(target))
MOVE(Read, BUFFER(source), TARGET)
MOVE(Copy, BUFFER(source), BUFFER(target))

BOTH(FillVector, size_t count, size_t item_bytes, BUFFER(a), const void *value)
BLOCKING(FillMatrix, ORDER, size_t item_bytes, BUFFER(a), SHAPE(a), const void *value)
BLOCKING(FillSubMatrix, ORDER, size_t item_bytes, BUFFER(a), WINDOW(a), EXTENT, const void *value)
ASYNC(FillSubMatrix, ORDER, size_t item_bytes, BUFFER(a), SHAPE(a), int a_x, int a_y,
      EXTENT, const void *value)

FUNCTION(MatrixSizeInfo, ORDER, size_t rows, size_t columns, size_t item_bytes, size_t padding,
         size_t *leading, size_t *bytes)
