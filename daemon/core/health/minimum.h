/* Holds a measured rate against the floors that the site has set: health.minimums and
 * health.min_gflops. */
#pragma once

#include "core/state/node.h"

typedef struct Floor {
    double value;            /* 0 if none applies */
    MinimumMatch match;      /* of health.minimums, even where its conditions were not met */
    bool is_for_larger_size; /* than the device chose, which does not excuse it */
} Floor;

/* The device whose name selects the owner's floors: for the node, its first. May be NULL. */
const DeviceFacts *minimum_model_of(const Node *node, const Component *owner);

Floor minimum_find(const Node *node, const Component *owner, ProbeId probe, size_t rate,
                   const Result *result);

/* If so, it writes the message. */
bool minimum_is_missed(const Node *node, const Component *owner, ProbeId probe, size_t rate,
                       const MeasuredRates *measured, char message[MESSAGE_SIZE]);

/* The headings of health.minimums that match no device. The caller clears the list. */
TextList minimum_unmatched_sections(const Node *node);
