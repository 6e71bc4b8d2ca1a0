/* The public JSON documents. Their field names are released: add to them, never rename. */
#pragma once

#include "core/admission/preflight.h"

json_t *document_device(const Device *device, Instant now);
json_t *document_device_with_jobs(const Node *node, const Device *device, Instant now);
json_t *document_retired(const Node *node);
json_t *document_temperatures(const Device *device, Instant now);
json_t *document_devices(const Node *node, Instant now);
json_t *document_node_probes(const Node *node, Instant now);
json_t *document_hold(const Node *node, const Hold *hold, Instant now);
json_t *document_reasons(const Component *component, Instant now);
json_t *document_reasons_less_drill(const Component *component, Instant now);
json_t *document_health(const Node *node, Instant now);

/* The fields that every answer with a go or no-go has. */
void document_put_admission(json_t *json, const Admission *admission);

/* `host` with the versions and sources that discovery found. */
json_t *document_system(const Node *node, json_t *host);

/* A source's name in `sources` and in gpuwatch_source_up. The caller frees it. */
char *document_source_name(const Source *source);

/* The last telemetry, or for the link, what the last timed probe saw. NaN if not known. */
double document_gauge(const Device *device, Gauge gauge);

typedef enum LinkStatus {
    LINK_STATUS_UP,
    LINK_STATUS_DOWN,
    LINK_STATUS_UNUSED,
    N_LINK_STATUSES,
} LinkStatus;

extern const char *const link_status_names[N_LINK_STATUSES];

/* N_LINK_STATUSES for a link that could not be read. */
LinkStatus document_link_status(const Device *device, uint32_t index);
