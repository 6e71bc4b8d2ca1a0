/* Code fingerprints, and the qualification rule.
 *
 * A fingerprint is a hash of everything between our source and the silicon: a kernel with its build
 * options, or a library, together with the device's model and driver. Code is qualified once it has
 * given a correct result on that model with that driver. */
#pragma once

#include "base/json.h"

#define MAX_FINGERPRINTS 96

/* Starts zeroed. The newest is last. */
typedef struct FingerprintSet {
    uint32_t count;
    uint64_t items[MAX_FINGERPRINTS];
} FingerprintSet;

bool fingerprints_contain(const FingerprintSet *set, uint64_t fingerprint);

/* A full set forgets its oldest, which by then belongs to an earlier driver. */
void fingerprints_add(FingerprintSet *set, uint64_t fingerprint);
void fingerprints_add_all(FingerprintSet *set, const FingerprintSet *more);

json_t *fingerprints_to_json(const FingerprintSet *set);
FingerprintSet fingerprints_from_json(const json_t *json);

/* The one rule that decides between the software and the hardware, so that a compiler bug cannot
 * drain a fleet. `is_systematic` is for a crash, a hang, a launch error, or outputs that are wrong
 * in the same way everywhere from the first launch. */
bool qualification_blames_software(const FingerprintSet *qualified, uint64_t fingerprint,
                                   bool is_systematic);
