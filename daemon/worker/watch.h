/* Reports a device's readings all through a probe, so that the supervisor can stop it for a job
 * that arrives, and can say why it was slow. A thread does it, since opening a device and building
 * kernels block for seconds. Every function takes NULL for a device with no sensors. */
#pragma once

#include "worker/sensor/sensors.h"

typedef struct Watch Watch;

typedef struct WatchedPeer {
    const char *id;
    Sensors *sensors;
} WatchedPeer;

/* The sensors are the watch's alone until it is finished. The supervisor sees no peer's readings,
 * so if one comes into use, the watch itself reports the probe as skipped and ends the process. */
Watch *watch_start(Sensors *sensors, const WatchedPeer *peers, size_t n_peers);

/* For a probe that has found a fault and is about to report it, which a skip must not replace. */
void watch_release_peers(Watch *watch);

/* Call before taking this much of each device's memory. Where other processes cannot be seen, a
 * job is inferred from the memory in use, and ours must not count. */
void watch_expect_memory(Watch *watch, uint64_t bytes);

/* The device is at full speed from now to the end. */
void watch_mark_load(Watch *watch);

/* What was last reported; zeroed until then. */
Readings watch_latest(Watch *watch);

/* Reports once more, so that a job which has only just arrived still counts, and stops. */
void watch_finish(Watch *watch);
