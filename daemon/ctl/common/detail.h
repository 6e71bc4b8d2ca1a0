/* The daemon's documents in full, as more than one command prints them. */
#pragma once

#include "base/json.h"

/* A row for each plain field that is known, and for each object in a list. */
void print_fields(json_t *object, const char *indent);

/* A row for each device: its index, the fields in `keys`, and its status. */
void print_device_table(const json_t *devices, const char *heading, const char *const *keys);

void print_device(json_t *device);
void print_reason(const json_t *reason);
void print_results(json_t *probes);

/* Holds or pauses. `devices` is the list that gives their indices. */
void print_holds(const json_t *holds, const json_t *devices);

/* Oldest first, from the route's newest first. */
void print_events(const json_t *events);

/* A blank line, its code and age, and then its message. */
void print_owners_reason(const char *owner, const json_t *reason);
