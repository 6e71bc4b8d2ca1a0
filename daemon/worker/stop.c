#include "worker/stop.h"

#include <signal.h>
#include <stddef.h>

static void mask_sigterm(int how)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(how, &set, NULL);
}

void stop_defer(void)
{
    mask_sigterm(SIG_BLOCK);
}

bool stop_is_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGTERM);
}

void stop_if_asked(void)
{
    if (!stop_is_pending())
        return;
    signal(SIGTERM, SIG_DFL); /* LLVM-based drivers install handlers of their own */
    mask_sigterm(SIG_UNBLOCK);
}
