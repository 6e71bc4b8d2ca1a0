/* A burn's speeds and sensor readings, window by window. */
#pragma once

#include "worker/harness/run.h"
#include "worker/harness/timing.h"

typedef enum Engine {
    ENGINE_FP32,
    ENGINE_MATRIX,
    N_ENGINES,
} Engine;

typedef struct Mean {
    double sum;
    uint64_t count;
} Mean;

/* Sums only, since a window can last for hours. */
typedef struct Window {
    Mean device_seconds[N_ENGINES], host_seconds[N_ENGINES], watts, hertz;
    double hottest_celsius;
    bool knows_throttle;
    uint32_t throttle;
} Window;

/* Of one engine, in the windows that are closed. */
typedef struct Speed {
    double flops; /* of one launch */
    uint64_t launches;
    double seconds_per_gflop; /* summed over those launches */
    double min_gflops;
} Speed;

typedef struct Windows {
    Run *run;
    uint32_t count, index;
    double next_sample_seconds;
    Window open;
    json_t *samples; /* the result's */
    Speed speeds[N_ENGINES];
    double hottest_celsius;
    uint32_t throttle;
} Windows;

/* For a burn of about that long. Sets the value `samples`. */
Windows windows_plan(Run *run, double seconds);

/* Takes launches of `flops` each. */
void windows_add(Windows *windows, Engine engine, const Timings *timings, double flops);

/* Samples the sensors if that is due, and closes the window if the burn has passed its end. */
void windows_advance(Windows *windows, double seconds, double share_done);
void windows_close(Windows *windows, double seconds);

/* The mean, where other probes take a quartile: a stall is what a burn is there to show. NaN if the
 * engine had no launch. */
double windows_gflops(const Windows *windows, Engine engine);
