/* Reports a device's readings all through a probe, so that the supervisor can stop it for a job
 * that arrives, and can say why it was slow. A thread does it, since opening a device and building
 * kernels block for seconds. Every function takes NULL for a device with no sensors. */
#pragma once

#include "worker/sensor/sensors.h"

typedef struct Watch Watch;

/* The sensors are the watch's alone until it is finished. */
Watch *watch_start(Sensors *sensors);

/* The device is at full speed from now to the end. */
void watch_mark_load(Watch *watch);

/* What was last reported; zeroed until then. */
Readings watch_latest(Watch *watch);

/* Reports once more, so that a job which has only just arrived still counts, and stops. */
void watch_finish(Watch *watch);
