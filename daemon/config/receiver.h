/* A [notify.NAME] section: where notifications go, and which. */
#pragma once

#include "config/setting_types.h"
#include "model/probe.h"
#include "model/reason.h"

/* It has one of `url`, `url_file` and `arguments`. */
typedef struct Receiver {
    char name[PROBE_NAME_SIZE];
    char *url;      /* a secret */
    char *url_file; /* see receiver_load_url() */
    TextList arguments;
    Status min_status;
    uint64_t repeat_usec; /* USEC_NEVER is off */
    uint64_t timeout_usec;
} Receiver;

Parser as_url;        /* char *. Its errors show no part of the text */
Parser as_min_status; /* Status */

bool receiver_check(const Receiver *receiver, Error *error);

/* Sets `url` from `url_file`, if it has one. */
bool receiver_load_url(Receiver *receiver, Error *error);

void receiver_clear(Receiver *receiver);
