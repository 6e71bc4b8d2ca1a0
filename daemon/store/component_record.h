/* The fields that the node's record shares with a device's: faults, baselines, qualified code, and
 * what each probe has settled on. */
#pragma once

#include "core/state/node.h"

void component_to_record(const Node *node, const Component *component, json_t *record);
void component_from_record(const Node *node, Component *component, const json_t *record,
                           Instant now);

/* The faults alone, for a component that is never probed. */
void faults_to_record(const Node *node, const Component *component, json_t *record);
void faults_from_record(const Node *node, Component *component, const json_t *record);
