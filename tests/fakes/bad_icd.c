/* An ICD that fails as it is loaded, in the way that its copy's file name says. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void misbehave(void)
{
    static const char anchor;
    Dl_info self;
    dladdr(&anchor, &self);
    const char *name = basename(self.dli_fname);
    if (strstr(name, "crash"))
        abort();
    if (strstr(name, "exit"))
        _exit(3);
    if (strstr(name, "hang"))
        sleep(300);
}
