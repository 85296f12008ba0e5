/* clFFT 2.12. */
#define FFT(name) clfft##name
#define LATER_STATUSES CLFFT_DEVICE_MISMATCH = 4104,
#include "fft_common.h"

typedef enum { PRECALLBACK = 0, POSTCALLBACK = 1 } clfftCallbackType;

FUNCTION(SetPlanCallback, PLAN, const char *name, const char *source, int local_bytes, clfftCallbackType type,
         cl_mem *buffers, int buffer_count)
