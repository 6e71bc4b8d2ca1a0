#include "base/token.h"

#include "base/file.h"
#include "base/log.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_TOKEN_FILE_BYTES 1024

char *token_read(const char *path, const char *named_by, Error *error)
{
    AUTO_STRBUF StrBuf content = {0};
    const int r = file_read(path, MAX_TOKEN_FILE_BYTES, &content);
    if (r < 0) {
        TEXT_FORMAT(error->text, "cannot read the token from %s: %s; check %s", path, strerror(-r),
                    named_by);
        return NULL;
    }

    const bool has_nul = strlen(strbuf_text(&content)) != content.length;
    const char *token = content.data ? text_trim(content.data) : "", *end = token;
    while (isgraph((unsigned char)*end))
        end++;
    if (!*token || *end || has_nul) {
        TEXT_FORMAT(error->text,
                    "%s must hold one word of ASCII; make one with: openssl rand -hex 32", path);
        return NULL;
    }

    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("every user can read the token in %s; run chmod o-r on it", path);
    return xstrdup(token);
}
