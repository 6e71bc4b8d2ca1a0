/* Counts the kernel's lines about GPUs and RDMA adapters, makes their events, and hands them to
 * kernel_fault.h or ports/log.h. */
#pragma once

#include "core/state/node.h"

/* For a line that has just been logged. Returns whether it changed anything. */
bool kernel_log_record(Node *node, const char *text, Instant now);

/* The same, for one that was logged `age_usec` ago. */
bool kernel_log_record_old(Node *node, const char *text, uint64_t age_usec, Instant now);

/* Deals with the lines that were waiting for a card or for another line. Returns when to call it
 * again, or USEC_NEVER. */
uint64_t kernel_log_tick(Node *node, Instant now);

/* Moves the position past a record of /dev/kmsg, noting any gap before it. False for a record that
 * was read before. */
bool kernel_log_advance(Node *node, const KernelRecord *record, Instant now);
