#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int file_read(const char *path, size_t limit_bytes, StrBuf *out)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;
    for (size_t total = 0; total <= limit_bytes;) {
        char chunk[4096];
        const ssize_t length = read(fd, chunk, sizeof chunk);
        if (length <= 0)
            return length < 0 ? -errno : 0;
        strbuf_add_bytes(out, chunk, (size_t)length);
        total += (size_t)length;
    }
    return -EFBIG;
}

int file_read_line(const char *path, char *out, size_t size)
{
    AUTO_STRBUF StrBuf content = {0};
    const int r = file_read(path, 65536, &content);
    const char *text = r < 0 ? "" : strbuf_text(&content);
    text_clean(out, size, text, strcspn(text, "\n"));
    return r;
}

int folder_list(const char *path, TextList *out)
{
    struct dirent **entries;
    const int count = scandir(path, &entries, NULL, alphasort);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            text_list_add(out, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

int folder_create(const char *path, mode_t mode)
{
    AUTO_FREE char *parent = xstrdup(path);
    for (char *slash = strchr(parent, '/'); slash && slash[1]; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0755); /* a failure that matters shows in the last mkdir() */
        *slash = '/';
    }
    return mkdir(path, mode) < 0 && errno != EEXIST ? -errno : 0;
}
