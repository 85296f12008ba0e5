/* The types of CLBlast's C interface. */
#include <CL/cl.h>

typedef enum {
    CLBlastSuccess = 0,
    CLBlastOpenCLCompilerNotAvailable = -3,
    CLBlastTempBufferAllocFailure = -4,
    CLBlastOpenCLOutOfResources = -5,
    CLBlastOpenCLOutOfHostMemory = -6,
    CLBlastOpenCLBuildProgramFailure = -11,
    CLBlastInvalidValue = -30,
    CLBlastInvalidCommandQueue = -36,
    CLBlastInvalidMemObject = -38,
    CLBlastInvalidBinary = -42,
    CLBlastInvalidBuildOptions = -43,
    CLBlastInvalidProgram = -44,
    CLBlastInvalidProgramExecutable = -45,
    CLBlastInvalidKernelName = -46,
    CLBlastInvalidKernelDefinition = -47,
    CLBlastInvalidKernel = -48,
    CLBlastInvalidArgIndex = -49,
    CLBlastInvalidArgValue = -50,
    CLBlastInvalidArgSize = -51,
    CLBlastInvalidKernelArgs = -52,
    CLBlastInvalidLocalNumDimensions = -53,
    CLBlastInvalidLocalThreadsTotal = -54,
    CLBlastInvalidLocalThreadsDim = -55,
    CLBlastInvalidGlobalOffset = -56,
    CLBlastInvalidEventWaitList = -57,
    CLBlastInvalidEvent = -58,
    CLBlastInvalidOperation = -59,
    CLBlastInvalidBufferSize = -61,
    CLBlastInvalidGlobalWorkSize = -63,
    CLBlastNotImplemented = -1024,
    CLBlastInvalidMatrixA = -1022,
    CLBlastInvalidMatrixB = -1021,
    CLBlastInvalidMatrixC = -1020,
    CLBlastInvalidVectorX = -1019,
    CLBlastInvalidVectorY = -1018,
    CLBlastInvalidDimension = -1017,
    CLBlastInvalidLeadDimA = -1016,
    CLBlastInvalidLeadDimB = -1015,
    CLBlastInvalidLeadDimC = -1014,
    CLBlastInvalidIncrementX = -1013,
    CLBlastInvalidIncrementY = -1012,
    CLBlastInsufficientMemoryA = -1011,
    CLBlastInsufficientMemoryB = -1010,
    CLBlastInsufficientMemoryC = -1009,
    CLBlastInsufficientMemoryX = -1008,
    CLBlastInsufficientMemoryY = -1007,
    CLBlastInsufficientMemoryTemp = -2050,
    CLBlastInvalidBatchCount = -2049,
    CLBlastInvalidOverrideKernel = -2048,
    CLBlastMissingOverrideParameter = -2047,
    CLBlastInvalidLocalMemUsage = -2046,
    CLBlastNoHalfPrecision = -2045,
    CLBlastNoDoublePrecision = -2044,
    CLBlastInvalidVectorScalar = -2043,
    CLBlastInsufficientMemoryScalar = -2042,
    CLBlastDatabaseError = -2041,
    CLBlastUnknownError = -2040,
    CLBlastUnexpectedError = -2039
} CLBlastStatusCode;
typedef enum { CLBlastLayoutRowMajor = 101, CLBlastLayoutColMajor = 102 } CLBlastLayout;
typedef enum {
    CLBlastTransposeNo = 111,
    CLBlastTransposeYes = 112,
    CLBlastTransposeConjugate = 113
} CLBlastTranspose;
typedef enum { CLBlastTriangleUpper = 121, CLBlastTriangleLower = 122 } CLBlastTriangle;
typedef enum { CLBlastDiagonalNonUnit = 131, CLBlastDiagonalUnit = 132 } CLBlastDiagonal;
typedef enum { CLBlastSideLeft = 141, CLBlastSideRight = 142 } CLBlastSide;
typedef enum {
    CLBlastKernelModeCrossCorrelation = 151,
    CLBlastKernelModeConvolution = 152
} CLBlastKernelMode;
typedef enum {
    CLBlastPrecisionHalf = 16,
    CLBlastPrecisionSingle = 32,
    CLBlastPrecisionDouble = 64,
    CLBlastPrecisionComplexSingle = 3232,
    CLBlastPrecisionComplexDouble = 6464
} CLBlastPrecision;
