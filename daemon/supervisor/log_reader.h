/* Follows the kernel log into the node: /dev/kmsg, a file or FIFO in its format, or else the
 * journal. It only ever reads. */
#pragma once

#include "config/settings.h"
#include "core/state/node.h"

#include <systemd/sd-event.h>

typedef struct LogReader LogReader;

/* Start it once the devices are known. `changed` is called when the node has. */
LogReader *log_reader_start(sd_event *event, const Settings *settings, Node *node,
                            void (*changed)(void *context), void *context);

/* Reads all that has been logged by now, before a verdict. `reader` may be NULL, here and below. */
void log_reader_catch_up(LogReader *reader);
void log_reader_free(LogReader *reader);
