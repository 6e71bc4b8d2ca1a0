/* A call that has found its route, and what its handlers share. Each function that returns false
 * has already replied with an error. */
#pragma once

#include "api/route/context.h"
#include "core/schedule/workloads.h"

#define MAX_WAIT_USEC USEC_PER_HOUR

typedef struct Request {
    RouteContext *context;
    Call *call;
    const Node *node;     /* the published state */
    const char *operand;  /* what stands in the path for SELECTOR, NAME or ID */
    const Device *device; /* the one that SELECTOR matches, in the published state */
    Instant now;
} Request;

/* Takes over `json`. */
void request_reply(const Request *request, HttpStatus status, json_t *json);

/* If as many as may wait already do, replies 429. Ask before changing anything. */
bool request_check_room(const Request *request, WaitKind kind);

/* Moves `waiter`, the start of a struct of `size` bytes, to the pending requests, and returns it.
 */
void *request_wait(const Request *request, const Waiter *waiter, size_t size);

/* Sends the answer to an action, and takes it over, once the change is committed. */
void request_acknowledge(const Request *request, json_t *answer);

bool request_parse_selectors(const Request *request, const char *text, TextList *out);

/* Replies that it matches no device. */
bool request_refuse_unmatched(const Request *request, const char *selector);

/* Sets `device` from `operand`. A GET also finds a retired card, by its full id. */
bool request_find_device(Request *request);

/* Reads the parameter `devices`, and leaves `out` empty if it is absent. */
bool request_selectors(const Request *request, TextList *out);

/* Each must match a device of the live node. */
bool request_check_selectors(const Request *request, const TextList *selectors);

/* Both of those. `ret` is the whole node for "all", and with no parameter. */
bool request_devices(const Request *request, DeviceSet *ret);

/* Reads the parameters `user` and `late`, of a hold. */
bool request_job_notes(const Request *request, JobNotes *out);

/* The first discovery must have ended. */
bool request_check_ready(const Request *request);
