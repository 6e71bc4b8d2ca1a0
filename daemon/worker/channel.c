#include "worker/channel.h"

#include <stdio.h>

void channel_send(const Message *message)
{
    AUTO_FREE char *line = message_encode(message);
    if (!line || dprintf(WORKER_CHANNEL_FD, "%s\n", line) < 0)
        _exit(EXIT_FAILURE);
}

void channel_stage(Stage stage)
{
    channel_send(&(Message){.kind = MESSAGE_STAGE, .stage = stage});
}

void channel_progress(double fraction)
{
    channel_send(&(Message){.kind = MESSAGE_PROGRESS, .progress = MIN(fraction, 1)});
}
