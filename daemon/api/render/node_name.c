#include "api/render/node_name.h"

#include "base/text.h"

#include <sys/utsname.h>

NodeName node_name(void)
{
    const char *given = getenv("NODE_NAME");
    struct utsname names = {0};
    uname(&names);
    NodeName name;
    TEXT_COPY(name.text, given && *given ? given : names.nodename);
    return name;
}
