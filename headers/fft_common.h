/* What clFFT and clAmdFft share. The including header defines FFT(name), which adds its prefix, and
   LATER_STATUSES, which lists the codes that only it has. */
#include <CL/cl.h>

typedef enum {
    CLFFT_SUCCESS = 0,
    CLFFT_DEVICE_NOT_FOUND = -1,
    CLFFT_DEVICE_NOT_AVAILABLE = -2,
    CLFFT_COMPILER_NOT_AVAILABLE = -3,
    CLFFT_MEM_OBJECT_ALLOCATION_FAILURE = -4,
    CLFFT_OUT_OF_RESOURCES = -5,
    CLFFT_OUT_OF_HOST_MEMORY = -6,
    CLFFT_PROFILING_INFO_NOT_AVAILABLE = -7,
    CLFFT_MEM_COPY_OVERLAP = -8,
    CLFFT_IMAGE_FORMAT_MISMATCH = -9,
    CLFFT_IMAGE_FORMAT_NOT_SUPPORTED = -10,
    CLFFT_BUILD_PROGRAM_FAILURE = -11,
    CLFFT_MAP_FAILURE = -12,
    CLFFT_INVALID_VALUE = -30,
    CLFFT_INVALID_DEVICE_TYPE = -31,
    CLFFT_INVALID_PLATFORM = -32,
    CLFFT_INVALID_DEVICE = -33,
    CLFFT_INVALID_CONTEXT = -34,
    CLFFT_INVALID_QUEUE_PROPERTIES = -35,
    CLFFT_INVALID_COMMAND_QUEUE = -36,
    CLFFT_INVALID_HOST_PTR = -37,
    CLFFT_INVALID_MEM_OBJECT = -38,
    CLFFT_INVALID_IMAGE_FORMAT_DESCRIPTOR = -39,
    CLFFT_INVALID_IMAGE_SIZE = -40,
    CLFFT_INVALID_SAMPLER = -41,
    CLFFT_INVALID_BINARY = -42,
    CLFFT_INVALID_BUILD_OPTIONS = -43,
    CLFFT_INVALID_PROGRAM = -44,
    CLFFT_INVALID_PROGRAM_EXECUTABLE = -45,
    CLFFT_INVALID_KERNEL_NAME = -46,
    CLFFT_INVALID_KERNEL_DEFINITION = -47,
    CLFFT_INVALID_KERNEL = -48,
    CLFFT_INVALID_ARG_INDEX = -49,
    CLFFT_INVALID_ARG_VALUE = -50,
    CLFFT_INVALID_ARG_SIZE = -51,
    CLFFT_INVALID_KERNEL_ARGS = -52,
    CLFFT_INVALID_WORK_DIMENSION = -53,
    CLFFT_INVALID_WORK_GROUP_SIZE = -54,
    CLFFT_INVALID_WORK_ITEM_SIZE = -55,
    CLFFT_INVALID_GLOBAL_OFFSET = -56,
    CLFFT_INVALID_EVENT_WAIT_LIST = -57,
    CLFFT_INVALID_EVENT = -58,
    CLFFT_INVALID_OPERATION = -59,
    CLFFT_INVALID_GL_OBJECT = -60,
    CLFFT_INVALID_BUFFER_SIZE = -61,
    CLFFT_INVALID_MIP_LEVEL = -62,
    CLFFT_INVALID_GLOBAL_WORK_SIZE = -63,
    CLFFT_BUGCHECK = 4096,
    CLFFT_NOTIMPLEMENTED = 4097,
    CLFFT_TRANSPOSED_NOTIMPLEMENTED = 4098,
    CLFFT_FILE_NOT_FOUND = 4099,
    CLFFT_FILE_CREATE_FAILURE = 4100,
    CLFFT_VERSION_MISMATCH = 4101,
    CLFFT_INVALID_PLAN = 4102,
    CLFFT_DEVICE_NO_DOUBLE = 4103,
    LATER_STATUSES
    CLFFT_ENDSTATUS
} FFT(Status);
typedef enum { CLFFT_1D = 1, CLFFT_2D = 2, CLFFT_3D = 3, ENDDIMENSION = 4 } FFT(Dim);
typedef enum {
    CLFFT_COMPLEX_INTERLEAVED = 1,
    CLFFT_COMPLEX_PLANAR = 2,
    CLFFT_HERMITIAN_INTERLEAVED = 3,
    CLFFT_HERMITIAN_PLANAR = 4,
    CLFFT_REAL = 5,
    ENDLAYOUT = 6
} FFT(Layout);
typedef enum {
    CLFFT_SINGLE = 1,
    CLFFT_DOUBLE = 2,
    CLFFT_SINGLE_FAST = 3,
    CLFFT_DOUBLE_FAST = 4,
    ENDPRECISION = 5
} FFT(Precision);
typedef enum {
    CLFFT_FORWARD = -1,
    CLFFT_BACKWARD = 1,
    CLFFT_MINUS = -1,
    CLFFT_PLUS = 1,
    ENDDIRECTION = 2
} FFT(Direction);
typedef enum { CLFFT_INPLACE = 1, CLFFT_OUTOFPLACE = 2, ENDPLACE = 3 } FFT(ResultLocation);
typedef enum { CLFFT_NOTRANSPOSE = 1, CLFFT_TRANSPOSED = 2, ENDTRANSPOSED = 3 } FFT(ResultTransposed);

typedef struct { cl_uint major, minor, patch; cl_ulong debugFlags; } FFT(SetupData);
typedef size_t FFT(PlanHandle);

#define FUNCTION(name, ...) FFT(Status) FFT(name)(__VA_ARGS__);
#define PLAN FFT(PlanHandle) plan

FUNCTION(Setup, const FFT(SetupData) *options)
FUNCTION(Teardown, void)
FUNCTION(GetVersion, cl_uint *major, cl_uint *minor, cl_uint *patch)

FUNCTION(CreateDefaultPlan, FFT(PlanHandle) *plan, cl_context context, FFT(Dim) rank, const size_t *lengths)
FUNCTION(CopyPlan, FFT(PlanHandle) *copy, cl_context context, PLAN)
FUNCTION(BakePlan, PLAN, cl_uint queue_count, cl_command_queue *queues,
         void (*notify)(FFT(PlanHandle), void *), void *notify_data)
FUNCTION(DestroyPlan, FFT(PlanHandle) *plan)
FUNCTION(EnqueueTransform, PLAN, FFT(Direction) direction, cl_uint queue_count, cl_command_queue *queues,
         cl_uint wait_count, const cl_event *wait_list, cl_event *events,
         cl_mem *inputs, cl_mem *outputs, cl_mem scratch)

FUNCTION(GetPlanContext, PLAN, cl_context *context)
FUNCTION(GetTmpBufSize, PLAN, size_t *bytes)
FUNCTION(GetPlanPrecision, PLAN, FFT(Precision) *precision)
FUNCTION(SetPlanPrecision, PLAN, FFT(Precision) precision)
FUNCTION(GetPlanScale, PLAN, FFT(Direction) direction, cl_float *scale)
FUNCTION(SetPlanScale, PLAN, FFT(Direction) direction, cl_float scale)
FUNCTION(GetPlanBatchSize, PLAN, size_t *batch)
FUNCTION(SetPlanBatchSize, PLAN, size_t batch)
FUNCTION(GetPlanDim, PLAN, FFT(Dim) *rank, cl_uint *length_count)
FUNCTION(SetPlanDim, PLAN, FFT(Dim) rank)
FUNCTION(GetPlanLength, PLAN, FFT(Dim) rank, size_t *lengths)
FUNCTION(SetPlanLength, PLAN, FFT(Dim) rank, const size_t *lengths)
FUNCTION(GetPlanInStride, PLAN, FFT(Dim) rank, size_t *strides)
FUNCTION(SetPlanInStride, PLAN, FFT(Dim) rank, size_t *strides)
FUNCTION(GetPlanOutStride, PLAN, FFT(Dim) rank, size_t *strides)
FUNCTION(SetPlanOutStride, PLAN, FFT(Dim) rank, size_t *strides)
FUNCTION(GetPlanDistance, PLAN, size_t *input, size_t *output)
FUNCTION(SetPlanDistance, PLAN, size_t input, size_t output)
FUNCTION(GetLayout, PLAN, FFT(Layout) *input, FFT(Layout) *output)
FUNCTION(SetLayout, PLAN, FFT(Layout) input, FFT(Layout) output)
FUNCTION(GetResultLocation, PLAN, FFT(ResultLocation) *location)
FUNCTION(SetResultLocation, PLAN, FFT(ResultLocation) location)
FUNCTION(GetPlanTransposeResult, PLAN, FFT(ResultTransposed) *transposed)
FUNCTION(SetPlanTransposeResult, PLAN, FFT(ResultTransposed) transposed)
