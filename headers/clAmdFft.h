/* clAmdFft, the closed predecessor of clFFT. Its constants already had the prefix CLFFT_. */
#define FFT(name) clAmdFft##name
#define LATER_STATUSES
#include "fft_common.h"
