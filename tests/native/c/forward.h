/* Shared by the forwarding libraries. Their signatures are written by hand, apart from headers/, so that
   they can show a fault of the generator. REAL is the path of the library that does the arithmetic. */
#include <dlfcn.h>
#include <stddef.h>

typedef void *handle;

static void *real(const char *name) {
    return dlsym(dlopen(REAL, RTLD_NOW), name);
}
