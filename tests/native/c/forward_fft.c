/* clAmdFft, or without LEGACY a clFFT that lacks clfftSetPlanCallback, on top of the real clFFT. */
#include "forward.h"

#ifdef LEGACY
#define NAME(name) clAmdFft##name
#else
#define NAME(name) clfft##name
#endif

#define FORWARD(name, parameters, arguments) \
    int NAME(name) parameters { return ((int (*) parameters)real("clfft" #name)) arguments; }
#define PROPERTY(name, T) \
    FORWARD(Get##name, (size_t plan, T *value), (plan, value)) \
    FORWARD(Set##name, (size_t plan, T value), (plan, value))
#define PAIR(name, T) \
    FORWARD(Get##name, (size_t plan, T *in, T *out), (plan, in, out)) \
    FORWARD(Set##name, (size_t plan, T in, T out), (plan, in, out))
#define PER_AXIS(name) \
    FORWARD(Get##name, (size_t plan, int rank, size_t *values), (plan, rank, values)) \
    FORWARD(Set##name, (size_t plan, int rank, size_t *values), (plan, rank, values))

FORWARD(Setup, (const void *options), (options))
FORWARD(Teardown, (void), ())
FORWARD(GetVersion, (unsigned *major, unsigned *minor, unsigned *patch), (major, minor, patch))
FORWARD(CreateDefaultPlan, (size_t *plan, handle context, int rank, size_t *lengths),
        (plan, context, rank, lengths))
FORWARD(CopyPlan, (size_t *copy, handle context, size_t plan), (copy, context, plan))
FORWARD(BakePlan, (size_t plan, unsigned count, handle *queues, void *notify, void *data),
        (plan, count, queues, notify, data))
FORWARD(DestroyPlan, (size_t *plan), (plan))
FORWARD(EnqueueTransform,
        (size_t plan, int direction, unsigned count, handle *queues, unsigned wait_count, handle *wait_list,
         handle *events, handle *in, handle *out, handle scratch),
        (plan, direction, count, queues, wait_count, wait_list, events, in, out, scratch))
FORWARD(GetPlanContext, (size_t plan, handle *context), (plan, context))
FORWARD(GetTmpBufSize, (size_t plan, size_t *bytes), (plan, bytes))
FORWARD(GetPlanScale, (size_t plan, int direction, float *scale), (plan, direction, scale))
FORWARD(SetPlanScale, (size_t plan, int direction, float scale), (plan, direction, scale))
FORWARD(GetPlanDim, (size_t plan, int *rank, unsigned *count), (plan, rank, count))
FORWARD(SetPlanDim, (size_t plan, int rank), (plan, rank))
PROPERTY(PlanPrecision, int)
PROPERTY(PlanBatchSize, size_t)
PROPERTY(ResultLocation, int)
PROPERTY(PlanTransposeResult, int)
PAIR(PlanDistance, size_t)
PAIR(Layout, int)
PER_AXIS(PlanLength)
PER_AXIS(PlanInStride)
PER_AXIS(PlanOutStride)
