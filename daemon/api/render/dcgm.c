#include "api/render/dcgm.h"

void render_dcgm(const Node *node, Instant now, StrBuf *out)
{
    (void)node, (void)now;
    strbuf_add(out, "");
}
