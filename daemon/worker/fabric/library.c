#include "worker/fabric/library.h"

#include <dlfcn.h>
#include <string.h>

static void *open_first(const char *const *sonames, int flags, Error *error)
{
    for (const char *const *name = sonames; *name; name++) {
        void *library = dlopen(*name, flags);
        if (library)
            return library;
        if (name == sonames && error)
            TEXT_COPY(error->text, dlerror());
    }
    return NULL;
}

bool library_load(const char *const *sonames, const Symbol *symbols, void *table, Error *error)
{
    void *library = open_first(sonames, RTLD_NOW | RTLD_NOLOAD, NULL);
    if (!library)
        library = open_first(sonames, RTLD_NOW, error);
    for (const Symbol *symbol = symbols; library && symbol->name; symbol++) {
        void *function = dlsym(library, symbol->name);
        if (!function)
            return FAIL(error, "%s", dlerror());
        memcpy((char *)table + symbol->offset, &function, sizeof function);
    }
    return library != NULL;
}
