#include "model/places.h"

#include "base/util.h"

#include <pwd.h>

/* The XDG specification says to ignore a relative path. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value == '/' ? value : NULL;
}

static const char *home(void)
{
    if (absolute_variable("HOME"))
        return absolute_variable("HOME");
    const struct passwd *user = getpwuid(geteuid());
    return user ? user->pw_dir : "";
}

char *places_state_dir(void)
{
    if (geteuid() == 0)
        return xstrdup("/var/lib/" PACKAGE_NAME);
    const char *base = absolute_variable("XDG_STATE_HOME");
    return base ? xasprintf("%s/" PACKAGE_NAME, base)
                : xasprintf("%s/.local/state/" PACKAGE_NAME, home());
}

char *places_socket(const char *state_dir)
{
    if (geteuid() == 0)
        return xstrdup(SYSTEM_SOCKET);
    const char *base = absolute_variable("XDG_RUNTIME_DIR");
    return base ? xasprintf("%s/" PACKAGE_NAME "/control.sock", base)
                : xasprintf("%s/control.sock", state_dir);
}
