/* A BLAS routine exists once for each type. These macros apply a signature F(name, T), where T is the type of
   the scalars, to each member of a family. */
#define REALS(F, name) F(S##name, float) F(D##name, double)
#define COMPLEXES(F, name) F(C##name, cl_float2) F(Z##name, cl_double2)
#define COMPLEXES_WITH_REAL_SCALARS(F, name) F(C##name, float) F(Z##name, double)
#define FOUR(F, name) REALS(F, name) COMPLEXES(F, name)

#define BUFFER(x) cl_mem x, size_t x##_offset
#define MATRIX(a) BUFFER(a), size_t a##_leading
