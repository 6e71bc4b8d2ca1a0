#include "base/progress.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define BAR_WIDTH 30
#define ERASE_LINE "\r\033[K"

bool terminal_is_capable(int fd)
{
    const char *terminal = getenv("TERM");
    return isatty(fd) && !(terminal && text_equal(terminal, "dumb"));
}

ProgressBar progress_new(void)
{
    return (ProgressBar){.visible = terminal_is_capable(STDERR_FILENO)};
}

void progress_draw(ProgressBar *bar, double fraction, const char *label)
{
    bar->shown = MAX(bar->shown, MIN(fraction, 1));
    char cells[BAR_WIDTH + 1] = "";
    memset(cells, '.', BAR_WIDTH);
    memset(cells, '#', (size_t)(bar->shown * BAR_WIDTH));
    if (bar->visible)
        fprintf(stderr, ERASE_LINE "[%s] %3.0f%% %s\r", cells, bar->shown * 100, label);
}

void progress_erase(const ProgressBar *bar)
{
    if (bar->visible)
        fputs(ERASE_LINE, stderr);
}
