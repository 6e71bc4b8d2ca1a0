/* The public JSON documents. Their field names are released: add to them, never rename. */
#pragma once

#include "core/node.h"

json_t *document_device(const Device *device, Instant now);
json_t *document_reasons(const Reasons *reasons);
json_t *document_health(const Node *node);

/* `host` with the versions and sources that discovery found. */
json_t *document_system(const Node *node, json_t *host);

/* An ICD's name in `sources` and in gpuwatch_source_up. The caller frees it. */
char *document_source_name(const Runtime *runtime);
