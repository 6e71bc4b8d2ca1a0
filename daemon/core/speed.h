/* Judges a timed probe's speed against the device's own frozen baseline, against its siblings and
 * against a floor. docs/verdicts.md gives the rule and why it is so patient. */
#pragma once

#include "core/node.h"

/* Takes a pass of `device->job`. Adds `baseline_ratio`, `baseline_gflops` and
 * `slow_below_gflops` to its values, as null while there is no baseline. */
void speed_record(Node *node, Device *device, Result *result, Instant now);

/* For --once, after every device has run: one measurement has to do. */
void speed_judge_once(Node *node, Instant now);

/* The size that this model of device settled on, or 0. Were each run to choose, a slowed device
 * would pick a smaller size and learn a new baseline for it. */
uint32_t speed_chosen_size(const Node *node, const Device *device, ProbeKind probe);

/* Whether a baseline is being learned or a slow measurement awaits its repeats. */
bool speed_wants_more(const Node *node, const Device *device, ProbeKind probe);
